"""A run: its stages, the journal of what they did, and the work folder that holds both."""
