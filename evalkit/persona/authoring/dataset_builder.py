"""`dataset build`: pull requests from GitHub, frozen in a file that a team can commit and correct."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from evalkit import limits
from evalkit.errors import EvalkitError, IncompleteError
from evalkit.logs import warn
from evalkit.models.runner import Failure
from evalkit.models.usage import CallCounts, Spending
from evalkit.persona.judge.kinds import open_persona_judge, preflight_judge
from evalkit.persona.judge.protocol import JudgeInput
from evalkit.persona.judge.verdicts import Triage
from evalkit.persona.prep.blinding import blind_pull
from evalkit.persona.records.jobs import JudgeChoice, Selection
from evalkit.persona.records.targets import PullId
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.github.source import GitHubSource
from evalkit.persona.sources.placing import diffs_at, place
from evalkit.persona.sources.pulls import Comment, Pull, Revision
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.progress import progress
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import Cache, open_cache
from evalkit.store.files import replacing
from evalkit.store.locks import file_lock
from evalkit.store.records import Record
from evalkit.store.run_folder import holds_something


class BuiltDataset(Record):
    """What `dataset build --json` prints. The counts are of what was added."""

    out: Path
    repo: str
    prs: tuple[int, ...]
    comments: int
    triaged: int
    already_there: tuple[int, ...]  # left as they are in the file
    skipped: tuple[int, ...]  # without a top-level comment
    calls: CallCounts
    cost: float | None


def build_dataset(
    selection: Selection, out: Path, judge: JudgeChoice | None, *, append: bool
) -> BuiltDataset:
    fetched_path = out.with_name(f".{out.name}{CACHE_SUFFIX}")
    with file_lock(out), closing(GitHubSource(selection, whole=True)) as github:
        present = _present(out, append)
        if judge:
            preflight_judge(judge)
        listed = [pull.id for pull in github.listed()]
        new = [pull for pull in listed if pull.key not in present]
        # A rate limit or a failing judge must not cost what was fetched.
        with open_cache(fetched_path) as fetched:
            counts = {pull.id: len(pull.comments) for pull in _fetch(github, new, fetched)}
            kept = [pull for pull in new if counts[pull]]
            if new and not kept and not present:
                raise EvalkitError(
                    f"nobody left a top-level comment on these pull requests, so {out} was not written. "
                    f"See: evalkit persona reviewers --repo {github.repository}"
                )
            verdicts, spent = _triage(_fetch(github, kept, fetched), judge) if judge else ({}, Spending())
            if kept:
                pulls = _fetch(github, kept, fetched)
                _write(out, (_labelled(pull, iter(verdicts[pull.id])) for pull in pulls) if judge else pulls)
        for path in (fetched_path, fetched_path.with_name(f".{fetched_path.name}.lock")):
            path.unlink(missing_ok=True)
    return BuiltDataset(
        out=out,
        repo=str(github.repository),
        prs=tuple(pull.number for pull in kept),
        comments=sum(counts.values()),
        triaged=sum(map(len, verdicts.values())),
        already_there=tuple(pull.number for pull in listed if pull.key in present),
        skipped=tuple(pull.number for pull in new if not counts[pull]),
        **dict(spent),
    )


def _present(out: Path, append: bool) -> set[tuple[str, int]]:
    if not holds_something(out):
        return set()
    if not append:
        raise EvalkitError(
            f"{out} exists, and may hold your corrections. Pass --append to add to it, or name a new file."
        )
    with closing(Dataset(out)) as dataset:
        return set(dataset.rows)


def _fetch(github: GitHubSource, pulls: Sequence[PullId], fetched: Cache) -> Iterator[Pull]:
    """One at a time: together they may not fit in memory."""
    with progress("Reading pull requests", len(pulls)) as advance:
        for pull in pulls:
            line = fetched.get(str(pull)) or fetched.keep(str(pull), _line(github.read(pull)))
            yield Pull.model_validate_json(line)
            advance()


def _line(pull: Pull) -> str:
    comments = tuple(comment for comment in pull.comments if not comment.reply)
    if any(len(text) > limits.HUNK_CHARS for one in comments for text in (one.body, one.diff_hunk)):
        raise EvalkitError(
            f"a hunk in {pull.id} is over the limit of {limits.HUNK_CHARS // limits.MIB} MiB. "
            "Leave that pull request out, by naming the others with --prs."
        )
    revisions = tuple(
        Revision(commit=at, files=tuple(files))
        for at, files in diffs_at(pull, comments, blindly=True).items()
    )
    return pull.replace(comments=comments, revisions=revisions).model_dump_json()


def _triage(pulls: Iterable[Pull], choice: JudgeChoice) -> tuple[dict[PullId, list[Triage]], Spending]:
    """The judge sees the comments scrubbed, as in a run. Authors' and bots' are not triaged."""
    asked = {
        pull.id: [
            JudgeInput(truth.diff_hunk or "", truth.body, truth.span)
            for truth in blind_pull(pull, ReviewerFilter(), "hunk").truths
        ]
        for pull in pulls
    }
    with open_persona_judge(choice, None) as judge:
        said = judge.triage([remark for remarks in asked.values() for remark in remarks])
    warn(judge.warnings)
    if failures := [verdict for verdict in said if isinstance(verdict, Failure)]:
        raise IncompleteError.of(len(failures), failures[0].reason, fresh=bool(choice.settings.fresh))
    verdicts = (verdict for verdict in said if isinstance(verdict, Triage))
    return {pull: [next(verdicts) for _ in remarks] for pull, remarks in asked.items()}, judge.spent


def _labelled(pull: Pull, verdicts: Iterator[Triage]) -> Pull:
    def labelled(comment: Comment) -> Comment:
        if not (ReviewerFilter().opened(comment, pull.author) and place(pull, comment).usable):
            return comment
        verdict = next(verdicts)
        labels = {name: getattr(verdict, name) for name in ("substantive", "catchable", "kind")}
        return comment.replace(**labels)

    return pull.replace(comments=tuple(map(labelled, pull.comments)))


def _write(out: Path, pulls: Iterable[Pull]) -> None:
    """What is there stays byte for byte."""
    with replacing(out) as file:
        if holds_something(out):
            with out.open("rb") as there:
                shutil.copyfileobj(there, file.buffer)
                there.seek(-1, os.SEEK_END)
                file.write("" if there.read() == b"\n" else "\n")
        file.writelines(pull.model_dump_json() + "\n" for pull in pulls)
