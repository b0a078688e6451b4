"""What a source of pull requests is. Each writes a dataset, and prep reads only datasets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic_core import to_json

from evalkit.notices import Notice
from evalkit.persona.records.targets import PullId
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.pulls import Listed, Pull
from evalkit.persona.sources.selection import Selection
from evalkit.settings import flag
from evalkit.store.files import replacing

if TYPE_CHECKING:
    from evalkit.persona.sources.github.client import GitHub


@dataclass
class Source(ABC):
    """A place that pull requests come from.

    A new one needs `is_named_in`, `write_dataset` and a row in SOURCES. The user's --repo, --reviewer, --prs
    and --last are then applied to its dataset. Making a source reads nothing, so that wrong usage can be
    shown before any work is done.
    """

    # Variables that hold its credentials. Prep gets them, and no other zone, model or command does.
    secrets: ClassVar[tuple[str, ...]] = ()
    # Other variables that prep needs for it, as shell patterns such as GH_*.
    variables: ClassVar[tuple[str, ...]] = ()
    # Whether the source limits its own input, so that a dataset's size limits need not apply.
    has_own_limits: ClassVar[bool] = False

    settings: SourceSettings
    folder: Path = Path()  # where it may keep files; no sandbox can see it
    refresh: bool = False  # read everything anew, and not from the files that were kept
    keep_quiet: bool = False  # pull requests on which nobody commented are wanted too
    whole: bool = False  # write what any later run may need, whichever reviewers it selects

    _stack: ExitStack = field(default_factory=ExitStack, init=False)
    _dataset: Dataset | None = field(default=None, init=False)

    @classmethod
    @abstractmethod
    def is_named_in(cls, settings: SourceSettings) -> bool:
        """Return whether the user's settings ask for this source."""

    @abstractmethod
    def write_dataset(self, wanted: Sequence[PullId]) -> Path:
        """Write a dataset, usually with `written`, and return its path.

        A source that overrides `listed` need only write the `wanted` pull requests. Any other writes all.
        """

    def written(self, name: str, pulls: Iterable[Pull | Mapping[str, object]]) -> Path:
        """Write these pull requests as the dataset of this name, and return its path.

        Dicts need no checking first: they are checked as a user's dataset is, when prep reads them.
        """
        with replacing(self.path_of(name)) as file:
            file.writelines(f"{to_json(pull).decode()}\n" for pull in pulls)
        return self.path_of(name)

    def path_of(self, name: str) -> Path:
        """Return where the source keeps its dataset of this name."""
        return self.folder / "fetched" / f"{name}.jsonl"

    @cached_property
    def selection(self) -> Selection:
        """The pull requests and the reviewers that the settings select."""
        return Selection.of(self.settings)

    def check_selection(self) -> None:
        """Raise a UsageError unless the settings select pull requests for a run."""
        _ = self.selection

    def dataset(self, wanted: Sequence[PullId] = ()) -> Dataset:
        """Return the source's dataset.

        It is written on the first call, so that call must name all the `wanted` pull requests.
        """
        if self._dataset is None:
            dataset = Dataset(self.write_dataset(wanted), self.selection, own=self.has_own_limits)
            self._dataset = self._stack.enter_context(closing(dataset))
        return self._dataset

    def listed(self) -> list[Listed]:
        """Return the selected pull requests."""
        return [Listed(row.id, row.stamp) for row in self.dataset().selected(keep_quiet=self.keep_quiet)]

    def latest_quiet(self, count: int) -> list[PullId]:
        """Return up to `count` of the latest pull requests on which nobody commented."""
        quiet = [row for row in self.dataset().in_repos() if row.is_quiet]
        return [row.id for row in sorted(quiet, key=lambda row: row.age, reverse=True)[:count]]

    def listed_from(self) -> Dataset | None:
        """Return the dataset that the pull requests were selected from, if they were selected from one."""
        return self.dataset()

    def notices(self) -> Iterator[Notice]:
        """Warn where the selection asks for more than there is."""
        dataset = self.listed_from()
        return dataset.notices() if dataset else iter(())

    def comment_feed(self) -> "GitHub | None":
        """Return a way to read the latest comments, for a source that is too large to read whole."""
        return None

    def as_flags(self) -> list[str]:
        """Return the flags that name this source, for a command that is suggested to the user."""
        naming = (name for name in SourceSettings.declarations() if name not in ("reviewer", "prs", "last"))
        given = {name: getattr(self.settings, name) for name in self.settings.chosen(*naming)}
        return [
            str(word)
            for name, value in given.items()
            for word in ([flag(name)] if value is True else [flag(name), value])
        ]

    def close(self) -> None:
        self._stack.close()
