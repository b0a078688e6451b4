"""What both evaluations keep of a run: its folder, receipt, usage, settings and history."""
