"""Comparing two runs, or a run and a baseline."""
