"""A client for GitHub's REST API."""
