"""The persona eval's results, for people."""
