"""The two graphs: WHEN's typed network with its metapaths, and FKGCF's knowledge graph."""
