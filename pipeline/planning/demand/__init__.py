"""How many students will want each course."""
