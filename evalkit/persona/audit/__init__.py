"""The audit of what an agent gets: a tree and a gateway, each made as in a real run."""
