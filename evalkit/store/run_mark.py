"""The mark that a broker's answers bear, so that they serve only the run that asked for them."""

from dataclasses import dataclass
from pathlib import Path

from evalkit.store.cache import fresh_mark
from evalkit.store.files import read_text, write_text

_NO_RUN = "no run"  # no answer bears it


@dataclass(frozen=True)
class RunMark:
    """A file that holds a run's mark from its first start until no call is left to make."""

    path: Path

    def begin(self, mark: str | None = None) -> None:
        """Start a run with this mark. Without one, resume the unfinished run, or else start a new one.

        An empty mark stands for a run that an earlier release began, whose answers bear none.
        """
        if mark is not None or not self.path.exists():
            write_text(self.path, fresh_mark() if mark is None else mark)

    def read(self) -> str | None:
        """Return the mark that an answer must bear to be reused, or None if any answer may be."""
        return (read_text(self.path) or None) if self.path.exists() else _NO_RUN

    def end(self) -> None:
        self.path.unlink(missing_ok=True)
