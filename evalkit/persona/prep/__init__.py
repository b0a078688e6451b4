"""The zone with the source of pull requests and the truth. It never runs a model under test."""
