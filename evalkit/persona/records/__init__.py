"""The files and jobs that the three zones exchange, and the checks on them."""
