"""The blend's members, a file for each."""
