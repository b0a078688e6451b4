"""Bringing the bench files of earlier releases into today's shape, as they are read.

No other module of the bench knows about older formats. Keys that were added later have defaults.
"""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from evalkit.notices import Stage
from evalkit.store.digests import digest
from evalkit.variables import PROVIDERS

# How earlier releases began the warning that lists the hosts which get one key. That wording is frozen.
_SHARED_KEY_OPENINGS = tuple(f"{provider.key} " for provider in PROVIDERS.values())


def add_notices(record: Any) -> Any:
    """Give notices to a stored result that has only the texts of its warnings.

    Their code is `uncoded`, except for the one warning that a private page must leave out.
    """
    if not isinstance(record, dict) or "notices" in record:
        return record
    warnings = record.get("warnings", [])
    if not (isinstance(warnings, list | tuple) and all(isinstance(text, str) for text in warnings)):
        raise ValueError('"warnings" must be a list of strings')
    notices = [
        Stage.PREP.warning("shared_key", text)
        if text.startswith(_SHARED_KEY_OPENINGS)
        else Stage.RESULT.warning("uncoded", text)
        for text in warnings
    ]
    return record | {"notices": notices}


def drop_anchor_bounds(ratings: Any) -> Any:
    """Remove the intervals of no width that the first release stored for the anchor's indices.

    The anchor's Elo is fixed by definition, but that does not make its rank certain.
    """
    try:
        anchor = ratings["anchor"]
        indices = {
            index: {
                model: score | {"low": None, "high": None}
                if model == anchor and score["low"] == score["high"]
                else score
                for model, score in scores.items()
            }
            for index, scores in ratings["indices"].items()
        }
    except (AttributeError, KeyError, TypeError):  # not from a file, or damaged, which pydantic reports
        return ratings
    return ratings | {"indices": indices}


def first_release_bases(
    seed: int,
    questions: Collection[str],
    *,
    models: Collection[str],
    anchor_factor: int,
    panels: Collection[Collection[str]],
) -> Iterator[str]:
    """Yield each digest that the first release may have stored as the basis of a trait's schedule.

    Its digest also covered the anchor, the anchor's factor and the judges, none of which it stored. So each
    of `models` is tried as the anchor, with the likely factors and each of the `panels` of judges.
    """
    for anchor, factor, judges in product(models, {anchor_factor, 1, 2, 3}, panels):
        yield digest(seed, anchor, factor, sorted(judges), sorted(questions))
