"""A sandboxed model on the nodes of a Ray cluster."""
