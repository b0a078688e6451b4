"""The zone that reads the pull requests and writes the truth. It never runs a model under test."""
