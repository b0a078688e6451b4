"""What a dataset holds, and how small a gain it can show."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.placing import diffs_at, placed_comments
from evalkit.persona.sources.selection import Selection
from evalkit.stats.paired import smallest_gain
from evalkit.store.records import Record

LOST_SHARE = 0.1  # the share of comments that the better run is assumed to lose


class NamedCount(Record):
    """The number of pull requests and comments of one repository or one reviewer."""

    name: str | None  # null for comments without a reviewer
    prs: int
    comments: int


class DatasetContents(Record):
    """What `dataset show --json` prints. It counts the comments that a run would take."""

    prs: int
    comments: int
    repos: tuple[NamedCount, ...]  # the largest first
    reviewers: tuple[NamedCount, ...]
    triaged: int  # comments that have a `substantive` label
    substantive: int  # comments whose label is true
    without_context: int
    other_comments: int  # comments of authors, bots and reviewers who were not selected
    smallest_gain: float | None  # at best: evenly spread, with no comment lost
    smallest_gain_with_losses: float | None  # where the better run also loses LOST_SHARE of the comments
    warnings: tuple[str, ...]


def describe(path: Path, selection: Selection) -> DatasetContents:
    """Count what a run with this selection would take from the dataset."""
    by_repo: dict[str | None, list[int]] = {}
    by_reviewer: dict[str | None, list[int]] = {}
    spellings: dict[str, str] = {}
    labels: Counter[bool | None] = Counter()
    sizes, warnings, others, without_context = [], [], 0, 0
    with closing(Dataset(path, selection)) as dataset:
        for pull in dataset.pulls(dataset.selected()):
            selected, _, faults = placed_comments(pull, dataset.reviewers)
            warnings += faults
            others += len(pull.comments) - len(dataset.reviewers.comments(pull))
            if not selected:
                continue
            by_repo.setdefault(spellings.setdefault(pull.repo.lower(), pull.repo), []).append(len(selected))
            logins = (
                comment.reviewer and spellings.setdefault(comment.reviewer.lower(), comment.reviewer)
                for comment in selected
            )
            for login, count in Counter(logins).items():
                by_reviewer.setdefault(login, []).append(count)
            labels.update(comment.substantive for comment in selected)
            diffs = diffs_at(pull, selected)
            without_context += sum(comment.commit not in diffs for comment in selected)
            sizes.append(sum(comment.substantive is not False for comment in selected))
        warnings += map(str, dataset.notices())
    sizes = [size for size in sizes if size]
    return DatasetContents(
        prs=sum(map(len, by_repo.values())),
        comments=labels.total(),
        repos=_counts(by_repo),
        reviewers=_counts(by_reviewer),
        triaged=labels[True] + labels[False],
        substantive=labels[True],
        without_context=without_context,
        other_comments=others,
        smallest_gain=smallest_gain(sizes),
        smallest_gain_with_losses=smallest_gain(sizes, LOST_SHARE),
        warnings=tuple(warnings),
    )


def _counts(by_name: dict[str | None, list[int]]) -> tuple[NamedCount, ...]:
    counts = (NamedCount(name=name, prs=len(sizes), comments=sum(sizes)) for name, sizes in by_name.items())
    return tuple(sorted(counts, key=lambda count: (-count.comments, count.name or "")))
