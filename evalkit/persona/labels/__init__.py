"""People's labels: the items to label, and a run's result with those labels in place of its verdicts."""
