"""The bench's results, for people."""
