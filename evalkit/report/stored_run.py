"""A folder's run.json, of either evaluation."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalkit.errors import EvalkitError
from evalkit.persona.history import kind_of
from evalkit.persona.layout import RunFolder
from evalkit.persona.results import RunRecord
from evalkit.store.records import read_json

if TYPE_CHECKING:
    from evalkit.bench.record import BenchRun


def read_stored_run(folder: Path) -> "RunRecord | BenchRun":
    path, kind = RunFolder(folder).record, kind_of(folder)
    if kind == "persona":
        return read_json(path, RunRecord)
    if kind == "bench":
        from evalkit.bench.record import BenchRun  # slow to import, and every persona eval comes this way

        run = read_json(path, BenchRun)
        if gap := next(run.gaps(), None):
            raise EvalkitError(
                f"{path} was changed by hand: it has no {gap[:200]}. Run the bench again to write it anew."
            )
        return run
    raise EvalkitError(f'{path} is a run of the unknown kind "{kind[:40]}". Upgrade evalkit to open it.')
