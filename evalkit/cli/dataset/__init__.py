"""The commands for datasets."""
