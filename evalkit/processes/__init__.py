"""Running a module in a process of its own, and calling its functions over pipes."""
