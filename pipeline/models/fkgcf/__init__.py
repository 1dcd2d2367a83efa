"""FKGCF: item CF fused with TransE over the knowledge graph of the catalogue."""
