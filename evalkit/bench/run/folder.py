"""Where the files of a bench run lie, and how the bundled example is laid out there."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evalkit.bench.questions import DATA
from evalkit.bundled import ROOT
from evalkit.errors import UsageError
from evalkit.models.failed_output import failed_outputs_of
from evalkit.store.answer_files import CACHE_SUFFIX, is_report
from evalkit.store.files import read_text, write_text
from evalkit.store.receipt import receipt_of
from evalkit.store.run_folder import BENCH_ANSWER_CACHE, RunFolder, holds_something, not_ours

_PAGE = re.compile(r"(trait|answers)-\d+\.html")


class BenchFolder(RunFolder):
    """The paths of a bench run's files, and the checks that keep it from overwriting a user's."""

    kind = "bench"

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.responses = root / "responses.jsonl"
        self.receipt = receipt_of(self.responses)
        self.schedule = root / "schedule.json"
        self.verdicts = root / "verdicts.csv"
        self.asked = root / "asked.jsonl"
        self.reasons = root / "reasons.jsonl"
        self.ratings = root / "ratings.csv"
        self.features = root / "features.csv"
        self.pages = root / "report-pages"
        self.answer_cache = root / BENCH_ANSWER_CACHE
        self.verdict_cache = root / f"verdicts{CACHE_SUFFIX}"
        self.failed_answers = failed_outputs_of(self.answer_cache)
        self.failed_verdicts = failed_outputs_of(self.verdict_cache)

    @property
    def files(self) -> list[Path]:
        """Every path that the run writes.

        The folder is not among them, since a model's files may lie there.
        """
        return [self.record, self.report, *(path for path in vars(self).values() if path != self.root)]

    def drop_results(self) -> None:
        """Delete an earlier run's results, so that they cannot pass for those of a run that stops early.

        Its calls stay in the caches.
        """
        for path in (self.report, self.record, self.ratings, self.features, self.verdicts, self.reasons):
            path.unlink(missing_ok=True)
        self.drop_pages()

    def drop_pages(self) -> bool:
        """Delete an earlier report's linked pages.

        Return False if a user's file is in the way of new ones.
        """
        if self.pages.is_symlink() or not self.pages.is_dir():
            return not (self.pages.is_symlink() or self.pages.exists())
        named = [path for path in self.pages.iterdir() if _PAGE.fullmatch(path.name)]
        ours = [path for path in named if path.is_file() and is_report(path)]
        for path in ours:
            path.unlink()
        if ours:
            with suppress(OSError):  # it holds other files too
                self.pages.rmdir()
        return len(ours) == len(named)

    def refuse_inputs(self, inputs: Iterable[Path]) -> None:
        """Refuse to run if one of `inputs` is a file that the run would overwrite."""
        for given in inputs:
            if any(path.exists() and given.exists() and path.samefile(given) for path in self.files):
                raise UsageError(
                    f"{given} is an input that the run would overwrite. Rename it, or change --outdir."
                )

    def require_ours(self) -> None:
        super().require_ours()
        for path in (self.asked, self.reasons):
            if holds_something(path) and not (path.is_file() and _starts_as_ours(path)):
                raise not_ours(path)
        if not any(path.exists() for path in (self.record, self.answer_cache, self.receipt)):
            for path in (self.responses, self.verdicts, self.ratings, self.features):
                if holds_something(path):
                    raise not_ours(path)


def _starts_as_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(13) == b'{"version":1,'


def unpack_example(folder: Path) -> Path:
    """Copy the bundled example into `folder`, and return the path of its BENCH.toml.

    A file that is already there may have been edited, so it stays.
    """
    for source in (*(DATA / "example").glob("*.*"), ROOT / "sandbox" / "bench_model.awk"):
        if not (folder / source.name).exists():
            write_text(folder / source.name, read_text(source))
    return folder / "BENCH.toml"
