"""The hunk task, which makes one call for each commented hunk and each decoy."""
