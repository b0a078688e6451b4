"""Scrubbing: replacing the names that would tell a reviewer whose code it sees."""
