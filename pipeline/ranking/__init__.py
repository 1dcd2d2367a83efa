"""From scores to a top N, its metrics, and the links that reasons rest on."""
