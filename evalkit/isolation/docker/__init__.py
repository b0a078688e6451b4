"""The Docker backend and its images."""
