"""GitHub's REST API as a source."""
