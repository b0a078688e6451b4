"""A shell command as a model."""
