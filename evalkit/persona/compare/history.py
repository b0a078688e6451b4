"""Past persona evals: which of them can be set side by side, and how often their PRs were the test."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from pydantic import Field

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.notices import Stage
from evalkit.persona.compare.pairing import comment_key
from evalkit.persona.records.grades import GradeFigures
from evalkit.persona.records.labels import NO_LABELS
from evalkit.persona.records.nouns import ONLY_COMMENTS, Origins, nouns_of
from evalkit.persona.records.results import ByOrigin, RunRecord
from evalkit.persona.records.targets import PullNumber, in_order
from evalkit.persona.tasks import HUNKS, TASKS, TaskName
from evalkit.persona.upgrade import read_run
from evalkit.stats.proportions import Interval
from evalkit.store import home
from evalkit.store.digests import digest
from evalkit.store.history import read_entries, remember
from evalkit.store.records import Record, Version1, is_none
from evalkit.store.stored_settings import StoredSettings, changed, settings_digest


class HistoryEntry(GradeFigures):
    """The few facts about a run that a listing needs. It is stored beside the run's record."""

    version: Version1 = 1
    run: str
    created: str
    repo: str
    reviewer: str
    prs: tuple[PullNumber, ...]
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
    credible: bool | None = None
    task: TaskName = "hunk"
    precision: float | None = None
    findings_unscored: int | None = None
    failed_calls: int = 0
    origins: Origins = ONLY_COMMENTS
    by_origin: ByOrigin | None = Field(None, exclude_if=is_none)  # where the run has bugs
    twin_recall: float | None = Field(None, exclude_if=is_none)
    labels: int | None = Field(None, exclude_if=is_none)  # how many were applied
    pulls: tuple[str, ...] = ()  # `repo#pr`, where there are several repositories
    series: str | None = None  # the same for runs that `compare` can pair
    settings: dict[str, str] | None = None  # a short digest of each
    changed: tuple[str, ...] = ()  # the settings that differ from those of the run before, in its series

    @cached_property
    def tested(self) -> frozenset[str]:
        """The run's PRs, each as `repo#pr` in lower case."""
        return frozenset(pull.lower() for pull in self.pulls or (f"{self.repo}#{pr}" for pr in self.prs))


class PullUse(Record):
    """How often a set of PRs has served as the test."""

    repo: str
    reviewer: str
    prs: tuple[PullNumber, ...]
    pulls: tuple[str, ...] = ()
    runs: int  # on any of these PRs
    persona_versions: int


class History(Record):
    """What `history --json` prints. Runs are oldest first."""

    runs: tuple[HistoryEntry, ...]
    uses: tuple[PullUse, ...]


def enter(run: RunRecord) -> RunRecord:
    """Give a new run its id and its place among the earlier ones, and keep it."""
    summary = run.summary
    # A repeated run keeps its id, and a finished run takes the place of its unfinished attempts.
    # The blind files' digests show --no-scrub, and the ids of earlier releases were made without it.
    settings = {name: value for name, value in (summary.settings or {}).items() if name != "no_scrub"}
    setup = digest(
        [
            (receipt.blind_sha256, receipt.model.fingerprint, receipt.prompt_sha256)
            for receipt in run.receipts
        ],
        settings_digest(settings | {"timeout": None}),
    )
    outcome = [receipt.reviews_sha256 for receipt in run.receipts], [score.status for score in run.scores]
    grades = [(finding.grade, finding.repeat) for revision in run.revisions for finding in revision.findings]
    graded = [grades] if summary.grades else []  # the ids of runs without grades stay as they were
    unfinished = setup[:8]
    run_id = unfinished if summary.failed_calls else digest(setup, outcome, *graded)[:8]

    new = _entry(run)
    earlier = _on_pulls(read_entries(HistoryEntry), new)
    versions = len(_persona_versions([*earlier, new]))
    pulls = nouns_of(summary).pull.many
    tuned = f"{versions} persona versions have been scored on these {pulls}. Tuning on them overfits."
    summary = summary.replace(run=run_id, persona_versions=versions)
    if versions > 1:
        summary = summary.adding(Stage.RESULT.note("tuned", tuned))
    created = next((entry.created for entry in earlier if entry.run == run_id), run.created)
    run = run.replace(id=run_id, created=created, summary=summary)
    if fault := remember_run(run, supersedes=None if summary.failed_calls else unfinished):
        log.warning(fault)
        summary = summary.adding(Stage.RESULT.warning("not_in_history", fault))
    return run.replace(summary=summary)


def persona_versions_on(run: RunRecord) -> int:
    """Return how many persona versions have been scored on any of this run's PRs by now."""
    return len(_persona_versions(_on_pulls(read_entries(HistoryEntry), _entry(run))))


def remember_run(run: RunRecord, *, supersedes: str | None = None) -> str | None:
    """Store a run in the history, in place of any that it `supersedes`. Return the fault if that failed."""
    return remember(run.id, run, _entry(run), supersedes)


def _entry(run: RunRecord) -> HistoryEntry:
    summary = run.summary
    # Quiet PRs name the test only where it has no others, so that grading a run does not end its series.
    pulls = {(pull.repo, pull.pr) for pull in summary.per_pr or run.revisions}
    several = any(repo not in (None, run.repo) for repo, _ in pulls)
    settings = (run.settings or {}) | ({"grader": summary.judge.grader} if summary.is_graded else {})
    return HistoryEntry(
        run=run.id,
        created=run.created,
        repo=run.repo,
        reviewer=run.reviewer,
        prs=tuple(sorted((pr for _, pr in pulls if pr is not None), key=in_order)),
        persona=run.persona.name if run.persona else None,
        persona_sha256=run.persona.sha256 if run.persona else None,
        model=summary.model.full_name if summary.model else None,
        judge=summary.judge.name,
        isolation=summary.isolation,
        matched=summary.matched,
        substantive=summary.substantive,
        unscored=summary.unscored,
        recall=summary.recall,
        recall_ci=summary.recall_ci,
        credible=summary.credible,
        task=summary.task,
        precision=summary.precision,
        findings_unscored=summary.findings_unscored,
        failed_calls=summary.failed_calls,
        **summary.grade_figures(),
        origins=summary.origins,
        by_origin=summary.by_origin if "bug" in summary.origins else None,
        twin_recall=summary.controls.twin_recall,
        labels=summary.labels and summary.labels.used,
        pulls=tuple(sorted(f"{repo}#{pr}" for repo, pr in pulls)) if several else (),
        series=_series(run),
        settings={name: settings_digest({name: value})[:8] for name, value in settings.items()},
    )


def _series(run: RunRecord) -> str:
    """Return a digest of a run's judge, comments and task. Runs that `compare` can pair share it."""
    shown = any(score.place and score.place.in_diff for score in run.scores)
    comments = sorted(
        digest((*comment_key(score), score.body), score.substantive)
        for score in run.scores
        if not score.place or score.place.in_diff or not shown
    )
    # Stored series of the hunk task do not name it.
    task = [] if TASKS[run.summary.task] is HUNKS else [run.summary.task]
    return digest(run.summary.judge.fingerprint, comments, *task)[:16]


def entries() -> list[HistoryEntry]:
    """Return every run in the history, oldest first."""
    return sorted(map(_completed, read_entries(HistoryEntry)), key=lambda entry: (entry.created, entry.run))


def _completed(entry: HistoryEntry) -> HistoryEntry:
    """Return the entry with its series and settings. Where it lacks them, the run's record shows them."""
    if entry.series and entry.settings:
        return entry
    try:
        whole = _entry(read_run(home.history() / entry.run))
    except (EvalkitError, OSError):
        return entry.replace(series=entry.series or entry.run)
    return entry.replace(series=whole.series, settings=whole.settings)


def _with_changes(runs: Iterable[HistoryEntry]) -> Iterator[HistoryEntry]:
    before: dict[object, StoredSettings] = {}
    for run in runs:
        key, settings = (use_key(run), run.series), NO_LABELS | (run.settings or {})
        yield run.replace(changed=tuple(changed(before.get(key, {}), settings)))
        before[key] = settings


def _on_pulls(among: Iterable[HistoryEntry], run: HistoryEntry) -> list[HistoryEntry]:
    """Return the runs that were tested on the same reviewer's comments in any of this run's PRs."""
    return [
        entry
        for entry in among
        if entry.reviewer.lower() == run.reviewer.lower() and not entry.tested.isdisjoint(run.tested)
    ]


def _persona_versions(among: Iterable[HistoryEntry]) -> set[str]:
    return {entry.persona_sha256 for entry in among if entry.persona_sha256}


def _covers(entry: HistoryEntry, repo: str) -> bool:
    repos = {pull.rpartition("#")[0] for pull in entry.tested} | {entry.repo.lower()}
    return any(f"/{name}".endswith(f"/{repo.lower()}") for name in repos)


def read_history(repo: str | None = None, reviewer: str | None = None, persona: str | None = None) -> History:
    """Return the past runs on this repository, reviewer and persona. None stands for any."""
    everything = entries()
    runs = [
        entry
        for entry in everything
        if (repo is None or _covers(entry, repo))
        and (
            reviewer is None
            or reviewer.lower().removeprefix("@")
            in (entry.reviewer.lower(), *entry.reviewer.lower().split(","))
        )
        and (persona is None or Path(persona).name in (entry.persona, Path(entry.persona or "").stem))
    ]
    return History(runs=tuple(_with_changes(runs)), uses=_uses(runs, everything))


def _uses(runs: Sequence[HistoryEntry], everything: Sequence[HistoryEntry]) -> tuple[PullUse, ...]:
    uses = []
    for run in {use_key(run): run for run in runs}.values():
        touching = _on_pulls(everything, run)
        uses.append(
            PullUse(
                repo=run.repo,
                reviewer=run.reviewer,
                prs=run.prs,
                pulls=run.pulls,
                runs=len(touching),
                persona_versions=len(_persona_versions(touching)),
            )
        )
    return tuple(uses)


def use_key(item: HistoryEntry | PullUse) -> object:
    """Return what is the same for runs on one reviewer's comments in one set of PRs."""
    return item.repo.lower(), item.reviewer.lower(), item.prs, item.pulls
