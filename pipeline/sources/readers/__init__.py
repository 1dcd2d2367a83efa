"""Files and databases, read into columns of text."""
