"""The destinations of the output tables: the work folder, object storage and SQL."""
