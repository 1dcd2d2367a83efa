"""One night's input: its tables, their integer form, and the splits of it."""
