"""The input tables: how each is declared, and the snapshot that stores them."""
