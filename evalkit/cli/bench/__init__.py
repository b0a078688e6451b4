"""The bench's commands."""
