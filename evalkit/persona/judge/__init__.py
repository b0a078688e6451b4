"""The judge zone, which holds the frozen reviews and the truth. It never changes a review."""
