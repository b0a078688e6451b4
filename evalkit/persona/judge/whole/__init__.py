"""The whole-PR task: each comment meets the findings that lie near it."""
