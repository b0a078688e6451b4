"""Train, dev and test, by time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evalkit.errors import EvalkitError
from evalkit.persona.records.jobs import PreparedPull
from evalkit.persona.records.nouns import COMMENTS, Nouns
from evalkit.persona.records.persona_file import Persona
from evalkit.persona.records.targets import PullKey
from evalkit.persona.sources.dataset import IndexedPull

FEWEST = 15


class Splits(NamedTuple):
    """The pull requests of a search, from the oldest to the latest."""

    train: list[PreparedPull]
    dev: list[PreparedPull]
    test: list[PreparedPull]


def split(
    pulls: Sequence[PreparedPull],
    rows: Mapping[PullKey, IndexedPull],
    persona: Persona,
    nouns: Nouns = COMMENTS,
) -> Splits:
    """Split the PRs by time: the latest third is the test, and the quarter before it is dev.

    PRs that the persona was built from are in no split.
    """
    free = [pull for pull in pulls if not persona.built_from(pull.repo, pull.pr)]
    if len(free) < FEWEST:
        used = (
            f", besides the {len(pulls) - len(free)} in the persona's source_prs" if free != [*pulls] else ""
        )
        what, adding = ("pull requests", "build") if nouns.has_comments else (nouns.pull.many, "mine")
        raise EvalkitError(
            f"too few {what}: train, dev and test take {FEWEST} with {nouns.truth.many}, and there are "
            f"{len(free)}{used}. Add some with: evalkit dataset {adding} --append"
        )
    free.sort(key=lambda pull: rows[pull.repo.lower(), pull.pr].age)
    test, dev = round(len(free) / 3), round(len(free) / 4)
    return Splits(free[: -test - dev], free[-test - dev : -test], free[-test:])
