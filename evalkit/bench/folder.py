"""The files of a bench run."""

from collections.abc import Iterable
from pathlib import Path

from evalkit.errors import EvalkitError, UsageError
from evalkit.store.cache import SUFFIX
from evalkit.store.records import Record, Version1, read_json


class _Header(Record):
    version: Version1
    kind: str


class RunFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.responses = root / "responses.jsonl"
        self.receipt = root / "responses.jsonl.receipt.json"
        self.schedule = root / "schedule.json"
        self.verdicts = root / "verdicts.csv"
        self.ratings = root / "ratings.csv"
        self.features = root / "features.csv"
        self.record = root / "run.json"
        self.report = root / "report.html"
        self.answer_cache = root / f"answers{SUFFIX}"
        self.verdict_cache = root / f"verdicts{SUFFIX}"

    @property
    def files(self) -> list[Path]:
        """Not the folder itself, which may also hold a model's own files."""
        return [path for path in vars(self).values() if path != self.root]

    def drop_results(self) -> None:
        """An earlier run's must not pass for those of a run that stops. Its calls stay in the caches."""
        for path in (self.report, self.record, self.ratings, self.features, self.verdicts):
            path.unlink(missing_ok=True)

    def check(self, inputs: Iterable[Path]) -> None:
        """Refuse a run that would overwrite an input, or a run that it cannot continue."""
        for given in inputs:
            if any(path.exists() and path.samefile(given) for path in self.files):
                raise UsageError(
                    f"{given} is an input that the run would overwrite. Rename it, or change --outdir."
                )
        if self.record.exists() and read_json(self.record, _Header).kind != "bench":
            raise EvalkitError(f"{self.root} holds a run of another kind. Give another --outdir.")
