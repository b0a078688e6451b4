"""Every run, kept in the cache, so that a persona's versions can be compared after its folder is reused."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.persona.layout import RunFolder
from evalkit.persona.results import Interval, RunRecord
from evalkit.store import home
from evalkit.store.records import Record, Version1, read_json, write_json

_ENTRY = "entry.json"
_SHORTEST_ID = 4


class Entry(Record):
    """The little of a run that a listing needs. It lies beside the run's record."""

    version: Version1 = 1
    run: str
    created: str
    repo: str
    reviewer: str
    prs: tuple[int, ...]
    persona: str | None
    persona_sha256: str | None
    model: str | None
    judge: str
    isolation: str
    matched: int
    substantive: int
    unscored: int
    recall: float | None
    recall_ci: Interval | None


class PullUse(Record):
    """How often a set of PRs has served as the test."""

    repo: str
    reviewer: str
    prs: tuple[int, ...]
    runs: int  # on any of these PRs
    persona_versions: int


class History(Record):
    """What `history --json` prints. Runs are oldest first."""

    runs: tuple[Entry, ...]
    uses: tuple[PullUse, ...]


def remember(run: RunRecord, *, supersedes: str | None = None) -> None:
    folder = home.history() / run.id
    summary = run.summary
    write_json(RunFolder(folder).record, run)
    entry = Entry(
        run=run.id,
        created=run.created,
        repo=run.repo,
        reviewer=run.reviewer,
        prs=tuple(sorted(pull.pr for pull in summary.per_pr if pull.pr is not None)),
        persona=run.persona.name if run.persona else None,
        persona_sha256=run.persona.sha256 if run.persona else None,
        model=summary.model.name if summary.model else None,
        judge=summary.judge.name,
        isolation=summary.isolation,
        matched=summary.matched,
        substantive=summary.substantive,
        unscored=summary.unscored,
        recall=summary.recall,
        recall_ci=summary.recall_ci,
    )
    write_json(folder / _ENTRY, entry)
    if supersedes:
        shutil.rmtree(home.history() / supersedes, ignore_errors=True)


def entries() -> list[Entry]:
    found = []
    for path in home.history().glob(f"*/{_ENTRY}"):
        try:
            found.append(read_json(path, Entry))
        except EvalkitError as cause:
            log.warning(f"a run is left out of the history: {cause}")
    return sorted(found, key=lambda entry: (entry.created, entry.run))


def on_pulls(among: Iterable[Entry], repo: str, reviewer: str, prs: Iterable[int]) -> list[Entry]:
    """The runs that were tested on any of these PRs."""
    wanted = set(prs)
    return [
        entry
        for entry in among
        if (entry.repo.lower(), entry.reviewer.lower()) == (repo.lower(), reviewer.lower())
        and wanted.intersection(entry.prs)
    ]


def persona_versions(among: Iterable[Entry]) -> set[str]:
    return {entry.persona_sha256 for entry in among if entry.persona_sha256}


def read_history(repo: str | None = None, reviewer: str | None = None, persona: str | None = None) -> History:
    everything = entries()
    runs = [
        entry
        for entry in everything
        if (repo is None or repo.lower() in (entry.repo.lower(), entry.repo.lower().partition("/")[2]))
        and (reviewer is None or reviewer.lower().removeprefix("@") == entry.reviewer.lower())
        and (persona is None or Path(persona).name in (entry.persona, Path(entry.persona or "").stem))
    ]
    return History(runs=tuple(runs), uses=_uses(runs, everything))


def _uses(runs: Sequence[Entry], everything: Sequence[Entry]) -> tuple[PullUse, ...]:
    uses = []
    for run in {(run.repo.lower(), run.reviewer.lower(), run.prs): run for run in runs}.values():
        touching = on_pulls(everything, run.repo, run.reviewer, run.prs)
        uses.append(
            PullUse(
                repo=run.repo,
                reviewer=run.reviewer,
                prs=run.prs,
                runs=len(touching),
                persona_versions=len(persona_versions(touching)),
            )
        )
    return tuple(uses)


def find_run(name: str) -> Path:
    """The folder of a run, named by its path, its run.json, or the start of its id in the history."""
    path = Path(name)
    if path.is_file() and path == RunFolder(path.parent).record:
        return path.parent
    if RunFolder(path).record.is_file():
        return path
    # A run that failed in the folder `b` must not pass for an older one whose id starts with b.
    if path.is_dir():
        raise EvalkitError(
            f"{name} holds no finished run (no run.json). Run the evaluation with --outdir {name}."
        )
    known = [entry.run for entry in entries() if len(name) >= _SHORTEST_ID and entry.run.startswith(name)]
    if len(known) == 1:
        return home.history() / known[0]
    if known:
        raise EvalkitError(
            f"{name} starts several runs in the history: {', '.join(known)}. Give more of the id."
        )
    raise EvalkitError(f"{name} is neither a run folder nor a run in the history. See: evalkit history")


class _Kind(Record):
    kind: str


def kind_of(folder: Path) -> str:
    return read_json(RunFolder(folder).record, _Kind).kind


def read_run(folder: Path) -> RunRecord:
    if kind_of(folder) != "persona":
        raise EvalkitError(f"{folder} is not a run of persona-eval. Name a folder that persona-eval wrote.")
    return read_json(RunFolder(folder).record, RunRecord)
