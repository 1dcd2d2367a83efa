"""Whether a night was good: alerts, drift, outcomes, the group audit and the page."""
