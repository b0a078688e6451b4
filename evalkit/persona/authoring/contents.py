"""What a dataset holds, and how small a gain it can show."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import get_args

from pydantic import Field

from evalkit.persona.records.lines import Evidence, TruthOrigin
from evalkit.persona.records.nouns import origins_of
from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.placing import diffs_at, place, placed_comments
from evalkit.persona.sources.pulls import Comment, Pull
from evalkit.persona.sources.selection import Selection
from evalkit.stats.paired import smallest_gain
from evalkit.store.records import Record, is_none

LOST_SHARE = 0.1  # the share of comments that the better run is assumed to lose


class NamedCount(Record):
    """The number of pull requests and comments of one repository or one reviewer."""

    name: str | None  # null for comments without a reviewer
    prs: int
    comments: int


class BugCounts(Record):
    """How many bugs there are of one kind, and what the file knows of them."""

    bugs: int
    twins: int  # bugs that have a repaired twin
    confirmed: int  # bugs whose `substantive` label is true
    unconfirmed: int  # bugs whose label is false. The rest are not triaged
    without_place: int  # bugs that only the whole-PR task can take


class DatasetBugs(BugCounts):
    """The counts of all of a dataset's bugs."""

    by_evidence: dict[Evidence, BugCounts]  # a bug that names no evidence is in none


class DatasetContents(Record):
    """What `dataset show --json` prints. It counts the comments that a run would take, with the bugs."""

    prs: int
    comments: int
    quiet_prs: int = 0  # further PRs, on which nobody commented
    repos: tuple[NamedCount, ...]  # the largest first
    reviewers: tuple[NamedCount, ...]
    triaged: int  # comments that have a `substantive` label
    substantive: int  # comments whose label is true
    without_context: int
    other_comments: int  # comments of authors, bots and reviewers who were not selected
    smallest_gain: float | None  # at best: evenly spread, with no comment lost
    smallest_gain_with_losses: float | None  # where the better run also loses LOST_SHARE of the comments
    warnings: tuple[str, ...]
    bugs: DatasetBugs | None = Field(None, exclude_if=is_none)

    @property
    def origins(self) -> tuple[TruthOrigin, ...]:
        return origins_of(self.bugs.bugs if self.bugs else 0, self.comments)


def describe(path: Path, selection: Selection) -> DatasetContents:
    """Count what a run with this selection would take from the dataset."""
    by_repo: dict[str | None, list[int]] = {}
    by_reviewer: dict[str | None, list[int]] = {}
    spellings: dict[str, str] = {}
    labels: Counter[bool | None] = Counter()
    bugs: dict[Evidence | None, Counter[str]] = {}
    sizes, warnings, others, without_context = [], [], 0, 0
    with closing(Dataset(path, selection)) as dataset:
        for pull in dataset.pulls(dataset.selected(keep_quiet=True)):
            selected, _, faults = placed_comments(pull, dataset.reviewers, every_bug=True)
            warnings += faults
            others += len(pull.comments) - len(dataset.reviewers.comments(pull))
            if not selected:
                continue
            by_repo.setdefault(spellings.setdefault(pull.repo.lower(), pull.repo), []).append(len(selected))
            logins = (
                comment.reviewer and spellings.setdefault(comment.reviewer.lower(), comment.reviewer)
                for comment in selected
                if not comment.is_bug
            )
            for login, count in Counter(logins).items():
                by_reviewer.setdefault(login, []).append(count)
            for bug in filter(lambda comment: comment.is_bug, selected):
                bugs.setdefault(bug.evidence, Counter()).update(_counts_of(pull, bug))
            labels.update(comment.substantive for comment in selected)
            diffs = diffs_at(pull, selected)
            without_context += sum(comment.commit not in diffs for comment in selected)
            sizes.append(sum(comment.substantive is not False for comment in selected))
        quiet = sum(row.is_quiet and not row.chosen for row in dataset.selected(keep_quiet=True))
        warnings += map(str, dataset.notices())
    sizes = [size for size in sizes if size]
    return DatasetContents(
        prs=sum(map(len, by_repo.values())),
        comments=labels.total(),
        quiet_prs=quiet,
        repos=_counts(by_repo),
        reviewers=_counts(by_reviewer),
        triaged=labels[True] + labels[False],
        substantive=labels[True],
        without_context=without_context,
        other_comments=others,
        smallest_gain=smallest_gain(sizes),
        smallest_gain_with_losses=smallest_gain(sizes, LOST_SHARE),
        warnings=tuple(warnings),
        bugs=_all_bugs(bugs) if bugs else None,
    )


def _counts_of(pull: Pull, bug: Comment) -> dict[str, int]:
    """Return what one bug adds to each field of `BugCounts`."""
    return {
        "bugs": 1,
        "twins": int(bool(bug.repaired)),
        "confirmed": int(bug.substantive is True),
        "unconfirmed": int(bug.substantive is False),
        "without_place": int(not place(pull, bug).usable),
    }


def _all_bugs(bugs: dict[Evidence | None, Counter[str]]) -> DatasetBugs:
    return DatasetBugs(
        **{name: sum(counts[name] for counts in bugs.values()) for name in BugCounts.model_fields},
        by_evidence={kind: BugCounts(**bugs[kind]) for kind in get_args(Evidence) if kind in bugs},
    )


def _counts(by_name: dict[str | None, list[int]]) -> tuple[NamedCount, ...]:
    counts = (NamedCount(name=name, prs=len(sizes), comments=sum(sizes)) for name, sizes in by_name.items())
    return tuple(sorted(counts, key=lambda count: (-count.comments, count.name or "")))
