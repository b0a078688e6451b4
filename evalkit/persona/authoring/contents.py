"""What a dataset holds, and how small a gain it can show."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from evalkit.persona.sources.dataset import Dataset
from evalkit.persona.sources.placing import diffs_at, placed_comments
from evalkit.persona.sources.selection import Selection
from evalkit.stats.paired import smallest_gain
from evalkit.store.records import Record

LOST_SHARE = 0.1


class NamedCount(Record):
    name: str | None  # null for comments without a reviewer
    prs: int
    comments: int


class DatasetContents(Record):
    """What `dataset show --json` prints. It counts the comments that a run would take."""

    prs: int
    comments: int
    repos: tuple[NamedCount, ...]  # the largest first
    reviewers: tuple[NamedCount, ...]
    triaged: int  # whose `substantive` is given
    substantive: int  # of those
    without_context: int
    other_comments: int  # of authors, bots and reviewers who were not selected
    smallest_gain: float | None  # at best: evenly spread, with no comment lost
    smallest_gain_with_losses: float | None  # where the better run also loses LOST_SHARE of the comments
    warnings: tuple[str, ...]


def describe(path: Path, selection: Selection) -> DatasetContents:
    """Count what a run with this selection would take from the dataset."""
    by_repo: dict[str | None, list[int]] = {}
    by_reviewer: dict[str | None, list[int]] = {}
    spelt: dict[str, str] = {}
    labels: Counter[bool | None] = Counter()
    sizes, warnings, others, bare = [], [], 0, 0
    with closing(Dataset(path, selection)) as dataset:
        for pull in dataset.pulls(dataset.selected()):
            real, _, faults = placed_comments(pull, dataset.whose)
            warnings += faults
            others += len(pull.comments) - len(dataset.whose.comments(pull))
            if not real:
                continue
            by_repo.setdefault(spelt.setdefault(pull.repo.lower(), pull.repo), []).append(len(real))
            logins = (one.reviewer and spelt.setdefault(one.reviewer.lower(), one.reviewer) for one in real)
            for login, count in Counter(logins).items():
                by_reviewer.setdefault(login, []).append(count)
            labels.update(comment.substantive for comment in real)
            diffs = diffs_at(pull, real)
            bare += sum(comment.commit not in diffs for comment in real)
            sizes.append(sum(comment.substantive is not False for comment in real))
        warnings += map(str, dataset.notices())
    sizes = [size for size in sizes if size]
    return DatasetContents(
        prs=sum(map(len, by_repo.values())),
        comments=labels.total(),
        repos=_counts(by_repo),
        reviewers=_counts(by_reviewer),
        triaged=labels[True] + labels[False],
        substantive=labels[True],
        without_context=bare,
        other_comments=others,
        smallest_gain=smallest_gain(sizes),
        smallest_gain_with_losses=smallest_gain(sizes, LOST_SHARE),
        warnings=tuple(warnings),
    )


def _counts(by_name: dict[str | None, list[int]]) -> tuple[NamedCount, ...]:
    counts = (NamedCount(name=name, prs=len(each), comments=sum(each)) for name, each in by_name.items())
    return tuple(sorted(counts, key=lambda count: (-count.comments, count.name or "")))
