"""The hunk task: each comment meets the review of its own hunk."""
