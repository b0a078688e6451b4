"""Each evaluation from its spec to its report. The command and the Python API both call these."""
