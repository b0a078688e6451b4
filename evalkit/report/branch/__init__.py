"""The output of `review-diff`."""
