"""The persona eval's commands."""
