"""Finding shipped bugs in a git clone: each fix, the commit that brought its bug, and the repaired twin."""
