"""WHEN: weighted heterogeneous educational network embedding (IEEE Access 9, 2021)."""
