"""The compiled loops of degree audits and plans."""
