"""The persona eval: three zones joined only by files, and what is built on their results."""
