"""The sources whose datasets exist already: the user's file, and the bundled examples."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.persona import example
from evalkit.persona.records.targets import PullId, parse_pulls
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.pulls import Listed
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.persona.sources.selection import Selection
from evalkit.persona.sources.source import Source


class DatasetSource(Source):
    """The file that --dataset names."""

    @classmethod
    def is_named_in(cls, settings: SourceSettings) -> bool:
        return settings.dataset is not None

    def write_dataset(self, wanted: Sequence[PullId]) -> Path:
        assert self.settings.dataset
        return self.settings.dataset


class ExampleBugsSource(Source):
    """The mined changes of --example-bugs. Only --prs and --last narrow them."""

    @classmethod
    def is_named_in(cls, settings: SourceSettings) -> bool:
        return settings.uses_example_bugs

    def write_dataset(self, wanted: Sequence[PullId]) -> Path:
        return _bundled(example.BUGS)

    @cached_property
    def selection(self) -> Selection:
        return Selection.of(SourceSettings(prs=self.settings.prs, last=self.settings.last))


class ExampleSource(Source):
    """The pull requests of --example. Only --prs and --last narrow them."""

    @classmethod
    def is_named_in(cls, settings: SourceSettings) -> bool:
        return settings.uses_example_pulls

    def write_dataset(self, wanted: Sequence[PullId]) -> Path:
        return _bundled(example.DATASET)

    @cached_property
    def selection(self) -> Selection:
        numbers = () if self.settings.prs is None else parse_pulls(self.settings.prs, None)
        return Selection(ReviewerFilter((example.REVIEWER,)), prs=tuple(numbers), last=self.settings.last)

    def listed(self) -> list[Listed]:
        """Return the pull requests in the order of --prs. They have no stamp, as in the bundled manifests."""
        known = {row.id.number: row.id for row in self.dataset().rows.values()}
        named = [pull.number if isinstance(pull, PullId) else pull for pull in self.selection.prs]
        if unknown := [number for number in named if number not in known]:
            raise UsageError(f"the example has no PR {unknown[0]}. Choose from {', '.join(map(str, known))}.")
        return [Listed(known[number]) for number in named or [pull.id.number for pull in super().listed()]]


def _bundled(dataset: Path) -> Path:
    if not dataset.is_file():
        raise EvalkitError(f"the example is missing: there is no {dataset}. Install evalkit again.")
    return dataset
