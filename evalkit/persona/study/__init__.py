"""Personas by models by repeats, on one dataset."""
