"""The one path from scores to lists: eligibility, top N and reasons."""
