"""`review-diff`: the changes in a clone as a dataset, and a measured reviewer rebuilt to review them."""
