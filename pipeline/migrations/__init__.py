"""Opening what an earlier release stored. No other folder knows of an earlier format."""
