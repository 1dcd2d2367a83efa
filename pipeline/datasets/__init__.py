"""A snapshot in the form that models learn from, and its splits."""
