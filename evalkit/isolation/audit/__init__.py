"""Tries to get out of the sandbox, each attempt with a control."""
