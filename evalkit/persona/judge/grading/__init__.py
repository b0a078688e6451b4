"""Grading every finding, with the controls on the grades."""
