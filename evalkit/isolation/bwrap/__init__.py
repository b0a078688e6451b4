"""The bubblewrap backend, and the parts of the host that a program needs inside it."""
