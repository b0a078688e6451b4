"""The personality bench: pairwise verdicts on traits, ratings, indices and text features."""
