"""The whole-PR task, which makes a call for each revision and reads the findings in its answer."""
