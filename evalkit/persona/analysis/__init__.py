"""What finished runs and datasets can show."""
