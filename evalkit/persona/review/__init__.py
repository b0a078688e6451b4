"""The zone with the blind files and the sandbox. It never has the truth."""
