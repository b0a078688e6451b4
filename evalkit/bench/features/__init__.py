"""What can be counted in an answer's text."""
