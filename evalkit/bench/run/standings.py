"""Ratings from a run's verdicts, which failed calls may have left with gaps, and what each persona shifts."""

from collections.abc import Iterable, Iterator, Sequence

from evalkit.bench.ratings.differences import asked_enough, linked_to
from evalkit.bench.ratings.elo import ANCHOR_ELO, Ratings, rate
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.bench.run.config import Bench
from evalkit.bench.run.results import PersonaShifts, Shift
from evalkit.bench.settings import Resample
from evalkit.names import listed
from evalkit.notices import Notice, Stage


def rate_linked(
    verdicts: Iterable[Verdict], anchor: str, resamples: int, seed: int, resample: Resample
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
        resample=resample,
        resamples=resamples,
        seed=seed,
    )


def persona_shifts(
    bench: Bench, verdicts: Sequence[Verdict], resamples: int, seed: int
) -> dict[str, PersonaShifts]:
    """Return how each persona shifts its model's ratings, against the same model without it.

    With that baseline as the anchor, the persona's interval is that of the difference between the two.
    Questions are resampled, since a shift is a claim about the persona and not about these answers.
    """
    baselines = {
        name: base
        for name, subject in bench.models.items()
        if subject.persona and (base := bench.baseline(name))
    }
    against = {
        base: rate_linked(verdicts, base, resamples, seed, "questions") for base in set(baselines.values())
    }
    return {name: _shifts(name, against[base], verdicts) for name, base in baselines.items()}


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


def _shifts(name: str, against_baseline: Ratings, verdicts: Iterable[Verdict]) -> PersonaShifts:
    shifts, enough = {}, asked_enough(verdicts, name, against_baseline.anchor)
    for trait, models in against_baseline.traits.items():
        if rating := models.get(name):
            low, high = (
                round(bound - ANCHOR_ELO, 4) if bound is not None and trait in enough else None
                for bound in (rating.low, rating.high)
            )
            shifts[trait] = Shift(difference=round(rating.elo - ANCHOR_ELO, 4), low=low, high=high)
    largest_first = sorted(shifts.items(), key=lambda entry: -abs(entry[1].difference))
    return PersonaShifts(baseline=against_baseline.anchor, traits=dict(largest_first))
