"""What style control finds."""

from pydantic import FiniteFloat

from evalkit.bench.ratings.indices import Rating
from evalkit.bench.records import RecordWithWarnings


class StyleControl(RecordWithWarnings):
    """Ratings with length and Markdown held equal, and how much each of those counts."""

    traits: dict[str, dict[str, Rating]]  # as in Ratings, for the traits whose verdicts support it
    effects: dict[str, dict[str, FiniteFloat]]  # by trait and covariate: Elo for one standard deviation
    removes: dict[str, str]  # the traits that the control takes away in part, each with a sentence
    unsupported: dict[str, str]  # the traits without controlled ratings, each with the reason
