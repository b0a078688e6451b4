"""The zone with GitHub and the truth. It never runs a model under test."""
