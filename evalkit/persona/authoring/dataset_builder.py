"""`dataset build`: pull requests from GitHub, frozen in a file that a team can commit and correct."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError, IncompleteError
from evalkit.logs import log
from evalkit.models.runner import Failure
from evalkit.models.usage import CallCounts, Spending
from evalkit.notices import announce
from evalkit.persona.judge.kinds import open_judges, preflight_judges
from evalkit.persona.judge.questions import JudgeInput, Triage, ask_triage
from evalkit.persona.prep.blinding import blind_pull
from evalkit.persona.prep.whole_pull import blind_whole_pull
from evalkit.persona.records.jobs import JudgeJob, Purpose
from evalkit.persona.records.lines import Truth
from evalkit.persona.records.targets import PullId, PullKey, PullNumber, repos_named
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.placing import as_shown, diffs_at, last_diff, place
from evalkit.persona.sources.pulls import Pull, Revision
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, is_quiet
from evalkit.persona.sources.table import open_source
from evalkit.store.files import replacing
from evalkit.store.locks import file_lock
from evalkit.store.records import Record, iter_jsonl
from evalkit.store.run_folder import holds_something


class BuiltDataset(Record):
    """What `dataset build --json` prints. The counts are of what was added."""

    out: Path
    repo: str
    prs: tuple[PullNumber, ...]
    comments: int
    triaged: int
    quiet_prs: int = 0  # how many of `prs` drew no person's comment
    already_there: tuple[PullNumber, ...]  # left as they are in the file
    skipped: tuple[PullNumber, ...]  # without a top-level comment
    calls: CallCounts
    cost: float | None


def build_dataset(
    settings: SourceSettings, out: Path, judge: JudgeJob | None, *, append: bool, quiet_prs: int = 0
) -> BuiltDataset:
    """Write the selected pull requests to `out`. With a `judge`, each comment's triage is stored too.

    Up to `quiet_prs` pull requests on which nobody commented are added, for measuring noise.
    """
    # A rate limit or a failing judge must not cost what was fetched, so that stays until the file is written.
    parts = out.with_name(f".{out.name}.parts")
    with file_lock(out), open_source(settings, parts, whole=True, keep_quiet=bool(quiet_prs)) as source:
        source.check_selection()
        present = present_in(out, append)
        if judge:
            preflight_judges(judge)
        listed = [pull.id for pull in source.listed()]
        if quiet_prs:
            if len(quiet := source.latest_quiet(quiet_prs)) < quiet_prs:
                log.warning(f"Only {len(quiet):,} of the latest merged pull requests drew no comment.")
            listed = list({pull.key: pull for pull in (*listed, *quiet)}.values())
        new = [pull for pull in listed if pull.key not in present]

        # Trimming may warn, so it is done once. The PRs go through a file, as they may not fit in memory.
        dataset = source.dataset(new) if new else None
        trimmed = source.written(
            "trimmed", (_trimmed(dataset.read(pull), keep_quiet=bool(quiet_prs)) for pull in new if dataset)
        )

        def read() -> Iterator[Pull]:
            return (pull for pull in iter_jsonl(trimmed, Pull, own=True) if pull.comments or pull.revisions)

        counts = {pull.id.key: len(pull.comments) for pull in read()}
        added_quiet = sum(map(is_quiet, read()))
        kept, repo = [pull for pull in new if pull.key in counts], repos_named(pull.repo for pull in listed)
        if new and not kept and not present:
            shutil.rmtree(parts, ignore_errors=True)
            raise EvalkitError(
                f"nobody left a top-level comment on these pull requests, so {out} was not written. "
                f"See: evalkit persona reviewers {shlex.join(source.as_flags())}"
            )
        pulls, triaged, spent = with_triage(read, judge)
        if kept:
            _write(out, pulls)
        shutil.rmtree(parts, ignore_errors=True)
    return BuiltDataset(
        out=out,
        repo=repo,
        prs=tuple(pull.number for pull in kept),
        comments=sum(counts.values()),
        triaged=triaged,
        quiet_prs=added_quiet,
        already_there=tuple(pull.number for pull in listed if pull.key in present),
        skipped=tuple(pull.number for pull in new if pull.key not in counts),
        **dict(spent),
    )


def present_in(out: Path, append: bool) -> set[PullKey]:
    """Return the keys of the pull requests that `out` holds. Only --append may add to such a file."""
    if not holds_something(out):
        return set()
    if not append:
        raise EvalkitError(
            f"{out} exists, and may hold your corrections. Pass --append to add to it, or name a new file."
        )
    with closing(Dataset(out)) as dataset:
        return set(dataset.rows)


def with_triage(
    read: Callable[[], Iterator[Pull]], judge: JudgeJob | None
) -> tuple[Iterator[Pull], int, Spending]:
    """Return the pull requests with the judge's triage in them, the number of verdicts, and what they cost.

    `read` is called twice, since the pull requests may not fit in memory.
    """
    if not judge:
        return read(), 0, Spending()
    verdicts, spent = _triage(read(), judge)
    pulls = (_labelled(pull, verdicts[pull.id]) for pull in read())
    return pulls, sum(map(len, verdicts.values())), spent


def _trimmed(pull: Pull, *, keep_quiet: bool) -> Pull:
    """Return the pull request without replies, and with only as much of its diffs as a run can use."""
    comments = tuple(as_shown(comment) for comment in pull.comments if not comment.reply)
    if any(len(comment.body) > limits.HUNK_CHARS for comment in comments):
        raise EvalkitError(
            f"a comment in {pull.id} is over the limit of {limits.HUNK_CHARS // limits.MIB} MiB. "
            "Leave that pull request out, by naming the others with --prs."
        )
    diffs = diffs_at(pull, comments, ignore_comments=True)
    if keep_quiet and is_quiet(pull):
        diffs |= last_diff(pull)
    revisions = tuple(Revision(commit=at, files=tuple(files)) for at, files in diffs.items())
    return pull.replace(comments=comments, revisions=revisions)


def _triage(pulls: Iterable[Pull], job: JudgeJob) -> tuple[dict[PullId, dict[int, Triage]], Spending]:
    """Ask the judge to triage each comment, and return the verdicts and what they cost.

    The judge sees the comments scrubbed, as in a run. Those of authors and bots are not triaged.
    """
    asked = {pull.id: _as_judged(pull) for pull in pulls}
    with open_judges(job) as judge:
        if judge.is_built_in:  # its "cannot confirm", once stored, would overrule a model's later triage
            asked = {pull: _without_blamed(items) for pull, items in asked.items()}
        answers = ask_triage(judge, [item for items in asked.values() for item in items.values()])
    announce(judge.notices)
    if failures := [verdict for verdict in answers if isinstance(verdict, Failure)]:
        raise IncompleteError.of(len(failures), failures[0].reason, fresh=bool(job.settings.fresh))
    verdicts = (verdict for verdict in answers if isinstance(verdict, Triage))
    return {pull: {at: next(verdicts) for at in items} for pull, items in asked.items()}, judge.spent


def _as_judged(pull: Pull) -> dict[int, JudgeInput]:
    """Return what a judge sees of each comment and bug that a run could score, by its place in `comments`."""
    everyone = ReviewerFilter()
    chosen = [
        (at, comment) for at, comment in enumerate(pull.comments) if everyone.opened(comment, pull.author)
    ]
    found: dict[int, Truth] = {}
    if places := [at for at, comment in chosen if not comment.is_bug and place(pull, comment).usable]:
        without_bugs = pull.replace(
            comments=tuple(comment for comment in pull.comments if not comment.is_bug)
        )
        found |= dict(zip(places, blind_pull(without_bugs, everyone, "hunk").truths, strict=True))
    if any(comment.is_bug for _, comment in chosen):
        truths = blind_whole_pull(pull, everyone, Purpose(task="pr")).truths
        found |= {chosen[truth.id][0]: truth for truth in truths if truth.bug}
    return {at: JudgeInput.of(truth) for at, truth in found.items()}


def _without_blamed(items: Mapping[int, JudgeInput]) -> dict[int, JudgeInput]:
    return {at: item for at, item in items.items() if not (item.bug and item.bug.evidence == "blame")}


def _labelled(pull: Pull, verdicts: Mapping[int, Triage]) -> Pull:
    """Return the pull request with the verdicts stored in its comments."""
    comments = list(pull.comments)
    for at, verdict in verdicts.items():
        labels = {name: getattr(verdict, name) for name in ("substantive", "catchable", "kind")}
        comments[at] = comments[at].replace(**labels)
    return pull.replace(comments=tuple(comments))


def _write(out: Path, pulls: Iterable[Pull]) -> None:
    """Add the pull requests to `out`. What it holds already stays, byte for byte."""
    with replacing(out) as file:
        if holds_something(out):
            with out.open("rb") as there:
                shutil.copyfileobj(there, file.buffer)
                there.seek(-1, os.SEEK_END)
                file.write("" if there.read() == b"\n" else "\n")
        file.writelines(pull.model_dump_json() + "\n" for pull in pulls)
