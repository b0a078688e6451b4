"""A persona rewritten from its misses on early PRs, chosen on later ones, and tested on the last."""
