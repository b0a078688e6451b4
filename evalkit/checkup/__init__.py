"""The commands that examine this machine: doctor and audit."""
