"""A function for each stage of a night, and for each thing that an operator does between nights."""
