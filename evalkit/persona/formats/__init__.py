"""What the zones hand each other, and the checks on it."""
