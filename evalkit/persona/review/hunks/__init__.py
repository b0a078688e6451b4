"""The hunk task: a call for each commented hunk and each decoy."""
