"""Comparing models, choosing a champion, and experiments."""
