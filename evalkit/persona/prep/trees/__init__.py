"""The repository at a commented revision: from a clone or GitHub's archive to a scrubbed, checked tree."""
