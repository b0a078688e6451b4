"""The whole-PR task: a call for each revision, and the findings in its answer."""
