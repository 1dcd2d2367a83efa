"""A file for each stage. `runs/table.py` lists them in order."""
