"""The hunk task, in which each comment is compared with the review of its own hunk."""
