"""Runs an argv on bytes in a sandbox. It knows no model."""
