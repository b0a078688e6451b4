"""The review zone, which holds the blind files and the sandbox. It never has the truth."""
