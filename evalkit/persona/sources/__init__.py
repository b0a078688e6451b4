"""Where pull requests come from. Each source gives the same neutral records."""
