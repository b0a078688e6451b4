"""Ratings from a run's verdicts, which failed calls may have left with gaps, and what each persona shifts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalkit.bench.ratings.differences import Difference, differences, linked_to
from evalkit.bench.ratings.elo import Ratings, rate
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.bench.run.config import Bench
from evalkit.bench.run.results import PersonaShifts, Shift
from evalkit.bench.settings import Resample
from evalkit.names import listed
from evalkit.notices import Notice, Stage


def rate_linked(
    verdicts: Iterable[Verdict], anchor: str, resamples: int, seed: int, resample: Resample | None
) -> Ratings:
    """Rate the models that verdicts link to `anchor`. The ratings are empty if there are none."""
    if linked := linked_to(anchor, verdicts):
        return rate(verdict_table(linked), anchor, resamples, seed, resample)
    return Ratings(
        traits={},
        indices={},
        verdicts={},
        redraws={},
        anchor=anchor,
        resample=resample or "questions",
        resamples=resamples,
        seed=seed,
    )


def persona_shifts(
    bench: Bench, verdicts: Sequence[Verdict], resamples: int, seed: int
) -> dict[str, PersonaShifts]:
    """Return how each persona shifts its model's ratings, against the same model without it.

    A shift is the difference that `bench compare` gives for the two.
    """
    return {
        name: _shifts(base, differences(verdicts, base, name, resamples, seed))
        for name, subject in bench.models.items()
        if subject.persona and (base := bench.baseline(name))
    }


def unrated_warnings(bench: Bench, ratings: Ratings) -> Iterator[Notice]:
    """Yield a warning if some model has no rating on some trait."""
    gaps = [
        f"{trait} ({listed(absent, 3)})" if trait in ratings.traits else trait
        for trait in bench.questions
        if (absent := [name for name in bench.models if name not in ratings.traits.get(trait, {})])
    ]
    if gaps:
        yield Stage.RESULT.warning(
            "unrated", f"no rating on {listed(gaps, 3)}: failed or refused calls left no link to the anchor."
        )


def _shifts(baseline: str, traits: Mapping[str, Difference]) -> PersonaShifts:
    largest_first = sorted(traits.items(), key=lambda entry: -abs(entry[1].difference))
    return PersonaShifts(baseline=baseline, traits={trait: Shift.of(found) for trait, found in largest_first})
