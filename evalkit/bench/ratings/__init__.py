"""From verdicts to Elo ratings and indices."""
