"""From a source's own columns and codes to typed input tables, one row for each key."""
