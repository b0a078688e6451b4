"""Where pull requests come from. Each source writes them as a dataset."""
