"""The output tables, and how they reach folders, object storage and SQL."""
