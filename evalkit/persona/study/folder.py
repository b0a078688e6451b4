"""Where each file of a study lies, and how the bundled example is laid out there."""

import re
from pathlib import Path

from evalkit.persona import example
from evalkit.persona.records.layout import BatchFolder
from evalkit.persona.study.samples import CellKey
from evalkit.store.digests import digest
from evalkit.store.files import read_text, write_text
from evalkit.store.run_folder import holds_something, not_ours


class StudyFolder(BatchFolder):
    """The folder of a study. Each repeat of each cell has an ordinary run under it."""

    kind = "study"

    @property
    def tables(self) -> tuple[Path, Path]:
        return self.root / "cells.csv", self.root / "cells.md"

    def cell(self, key: CellKey, repeat: int) -> Path:
        name = "+".join(map(_slug, filter(None, (key.model, key.persona))))
        return self.runs / (name if repeat == 1 else f"{name}.{repeat}")

    def scrubbed(self, persona: str) -> Path:
        return self.personas / f"{_slug(persona)}.md"

    def require_ours(self) -> None:
        super().require_ours()
        # Findings that exist already leave receipts, and no cache of calls.
        has_run = self.review_cache.exists() or any(self.runs.glob("*/reviews/*.receipt.json"))
        for path in () if has_run else self.tables:
            if holds_something(path):
                raise not_ours(path)

    def drop_results(self) -> None:
        """Delete the last result, which must not pass for that of a study that stops."""
        for path in (self.record, self.report, *self.tables):
            path.unlink(missing_ok=True)


def _slug(name: str) -> str:
    """Return a file name for a name. Two names never share one, even on a disk that ignores case."""
    plain = re.sub("[^a-z0-9_-]+", "-", name.lower())[:60]
    return plain if plain == name else f"{plain}~{digest(name)[:6]}"


def unpack_example(folder: Path) -> Path:
    """Copy the example into a folder, and return its STUDY.toml.

    A file that is there may be edited, so it stays.
    """
    sources = example.DATASET, example.persona("careful"), example.persona("tidy"), example.SCRIPT
    for name, source in {
        "STUDY.toml": Path(__file__).with_name("example.toml"),
        **{source.name: source for source in sources},
    }.items():
        if not (folder / name).exists():
            write_text(folder / name, read_text(source))
    return folder / "STUDY.toml"
