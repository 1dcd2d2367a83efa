"""WHEN against the methods that its paper compares it with."""
