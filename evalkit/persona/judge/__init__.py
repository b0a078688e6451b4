"""The zone with the frozen reviews and the truth. It never changes a review."""
