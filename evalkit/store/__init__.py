"""Records, atomic files and the call cache."""
