"""A run's output folder: which kind of run wrote it, and whether the last run in it finished."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from evalkit.errors import EvalkitError
from evalkit.store import home
from evalkit.store.answer_files import CACHE_SUFFIX, is_report
from evalkit.store.cache import fresh_mark
from evalkit.store.files import read_text, write_text
from evalkit.store.locks import folder_lock
from evalkit.store.records import Record, Version1, read_json
from evalkit.store.run_mark import RunMark

BENCH_ANSWER_CACHE = f"answers{CACHE_SUFFIX}"

_COMMANDS = {"persona": "persona-eval", "bench": "bench run", "study": "study"}
_OPENING = re.compile(rb'\{\s*"version": ?1,\s*"kind": ?"(\w+)",(?:\s*"id": ?"(\w+)")?')


class RecordHeader(Record):
    """The first fields of a run.json, which say what kind of run it is."""

    version: Version1 = 1
    kind: str
    id: str | None = None


@dataclass(frozen=True)
class RunFolder:
    """The paths and markers that every run's folder has. Each evaluation adds its own in a subclass."""

    kind: ClassVar[str]
    root: Path

    @property
    def record(self) -> Path:
        return self.root / "run.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def _unfinished(self) -> Path:
        return self.root / ".evalkit.unfinished"

    @property
    def _fresh(self) -> Path:
        return self.root / ".evalkit.fresh"

    @property
    def mark(self) -> RunMark:
        """The mark of the run that has calls left to make here."""
        return RunMark(self.root / ".evalkit.run")

    def header(self) -> RecordHeader:
        """Return the kind and id of the run that is recorded here.

        A record may be huge. Those that evalkit writes open with these fields, so only others are read whole.
        """
        with self.record.open("rb") as file:
            found = _OPENING.match(file.read(200))
        if found:
            return RecordHeader(kind=found[1].decode(), id=found[2] and found[2].decode())
        return read_json(self.record, RecordHeader, own=True)

    def require_ours(self) -> None:
        """Refuse a folder in which this kind of run would replace what it did not write."""
        kind = "bench" if (self.root / BENCH_ANSWER_CACHE).exists() else self.kind
        if holds_something(self.record):
            try:
                kind = self.header().kind
            except EvalkitError as cause:
                raise not_ours(self.record, f" ({cause})") from cause
        if kind != self.kind:
            writer = f", from evalkit {_COMMANDS[kind]}" if kind in _COMMANDS else ""
            raise EvalkitError(f"{self.root} holds a run of another kind{writer}. Give another --outdir.")
        self.require_replaceable_report()

    def require_replaceable_report(self) -> None:
        """Refuse a report.html that evalkit did not write."""
        if holds_something(self.report) and not (self.report.is_file() and is_report(self.report)):
            raise not_ours(self.report)

    @contextmanager
    def running(self, *, fresh: bool) -> Iterator[str | None]:
        """Lock the folder for a run, and mark it unfinished until the block ends without an error.

        Yield the mark that the calls of a --fresh run bear: a new one, or that of an earlier --fresh run with
        calls left to make.
        """
        self.require_ours()
        with folder_lock(self.root, whole_run=True):
            # An earlier release left no mark. If its only run here was cut short, every answer is that run's.
            is_unmarked = self._unfinished.exists() and not (self.mark.path.exists() or self.record.exists())
            self.mark.begin("" if is_unmarked else None)
            self.begin()
            if fresh:
                write_text(self._fresh, fresh_mark())
            yield self.unfinished_fresh()
            self.finish()

    def begin(self) -> None:
        """Mark the folder unfinished, so that its record is not taken for a result until `finish`."""
        self._unfinished.touch()

    def finish(self) -> None:
        """Remove the mark that `begin` set."""
        self._unfinished.unlink(missing_ok=True)

    def unfinished_fresh(self) -> str | None:
        """Return the mark of a --fresh run that has calls left to make, if there is one."""
        return read_text(self._fresh) if self._fresh.exists() else None

    def mark_complete(self) -> None:
        """Note that no call is left to make, so that the next run does not resume this one."""
        self.mark.end()
        self._fresh.unlink(missing_ok=True)

    def require_finished(self) -> None:
        """Refuse a folder whose last run failed or is still running."""
        if not self._unfinished.exists():
            return
        earlier = self.header().id if holds_something(self.record) else None
        kept = earlier and (home.history() / earlier).is_dir()
        raise EvalkitError(
            f"the last run in {self.root} failed, or has not finished, so the folder has no result. "
            "Run the evaluation again; finished calls are kept."
            + (f" The run before it is in the history as {earlier}." if kept else "")
        )


def holds_something(path: Path) -> bool:
    """Return whether `path` exists and is not empty."""
    return path.exists() and path.stat().st_size > 0


def not_ours(path: Path, detail: str = "") -> EvalkitError:
    """Return the error for a file that would be replaced, and that evalkit did not write."""
    return EvalkitError(
        f"{path} would be replaced, and evalkit does not know it as its own{detail}. "
        "Move it, or give another --outdir."
    )
