"""The whole-PR task, in which each comment is compared with the findings that lie near it."""
