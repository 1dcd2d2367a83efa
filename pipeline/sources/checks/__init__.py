"""What must hold of the typed tables before they are stored."""
