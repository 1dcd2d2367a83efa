"""Our models with default settings against tuned peers, on the same held-out rows."""
