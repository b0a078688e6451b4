"""The comments that a persona may be written from: those that stood before the PRs it will be tested on."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.persona.records.leaks import prose_phrases
from evalkit.persona.records.targets import PullId, Repository, parse_pull, parse_pulls
from evalkit.persona.sources.dataset import Dataset, IndexedPull
from evalkit.persona.sources.github.client import GitHub
from evalkit.persona.sources.github_source import latest_pulls, no_comments_error
from evalkit.persona.sources.placing import placed_comments
from evalkit.persona.sources.pulls import Comment
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from evalkit.persona.sources.source import Source

HELD_BACK = 10  # the most PRs that are held back to test on, by default


@dataclass(frozen=True)
class TimeCut:
    """The moment that divides the comments to write a persona from and those to test it on."""

    time: datetime | None  # None in a dataset without dates
    pr: int | None  # the first PR that stays out, where the cut was made at one
    testable: int  # how many of the reviewer's latest PRs lie after the cut, up to HELD_BACK


@dataclass
class Material:
    """The comments to write a persona from, and counts of those that were left out."""

    cut: TimeCut
    comments: list[tuple[PullId, Comment]] = field(default_factory=list)  # newest first
    later: int = 0  # the number of comments on earlier PRs that were written after the cut
    edited: int = 0  # written before the cut and changed after it: GitHub gives only the last wording
    later_phrases: set[str] = field(default_factory=set)  # from every comment that may be tested on


def parse_before(text: str, repository: Repository | None) -> int | PullId | datetime:
    """Read --before as a pull request or a date. A date without a time zone is in UTC."""
    if pull := parse_pull(text):
        return PullId(pull[0], pull[1]) if pull[0] and not repository else parse_pulls(text, repository)[0]
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UsageError(
            f"--before {text!r} is neither a pull request nor a date. Write 1201 or 2025-01-31."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _find_cut(github: GitHub, reviewers: ReviewerFilter, before: int | datetime | None) -> TimeCut:
    if before is None:
        return _holding_back(github, reviewers)
    pr, time = (before, github.pull(before).created_at) if isinstance(before, int) else (None, before)
    latest = latest_pulls(github, reviewers, HELD_BACK)
    return TimeCut(time, pr, sum(pull.created_at >= time and pull.number >= (pr or 0) for pull in latest))


def _holding_back(github: GitHub, reviewers: ReviewerFilter) -> TimeCut:
    """Return the default cut, which holds back the reviewers' latest pull requests."""
    latest = latest_pulls(github, reviewers, 2 * HELD_BACK)
    if not latest:
        raise no_comments_error(github, reviewers)
    held = max(1, len(latest) // 2)
    first = latest[held - 1]
    log.info(
        f"Holding back the latest {held} of the pull requests that {reviewers.named} reviewed, to test on: "
        f"this is --before {first.number}."
    )
    return TimeCut(first.created_at, first.number, held)


def material_from(source: Source, before: int | PullId | datetime | None, most: int) -> Material:
    """Return the latest `most` top-level comments on others' PRs from before the cut."""
    if feed := source.comment_feed():
        return _from_feed(
            feed, source.selection.whose, int(before.number) if isinstance(before, PullId) else before, most
        )
    return _from_dataset(source.dataset(), before, most)


def _from_feed(
    github: GitHub, reviewers: ReviewerFilter, before: int | datetime | None, most: int
) -> Material:
    material = Material(cut := _find_cut(github, reviewers, before))
    assert cut.time
    author_of = cache(lambda pr: github.pull(pr).author)
    for given in github.latest_comments():
        comment = given.neutral
        if not reviewers.opened(comment) or not comment.body.strip():
            continue
        earlier_pr = cut.pr is None or given.pr < cut.pr
        if not earlier_pr or given.created_at >= cut.time:
            material.later_phrases |= prose_phrases(comment.body)
            material.later += bool(cut.pr and earlier_pr and reviewers.opened(comment, author_of(given.pr)))
        elif not reviewers.opened(comment, author_of(given.pr)):
            continue
        elif (given.updated_at or given.created_at) >= cut.time:
            material.edited += 1
        else:
            material.comments.append((PullId(str(github.repository), given.pr), comment))
            if len(material.comments) == most:
                log.info(f"Using the latest {most} comments from before the cut. --comments changes that.")
                break
    if not material.comments:
        raise EvalkitError(
            f"{reviewers.named} left no top-level comments on others' pull requests in {github.repository} "
            f"before {cut.time:%Y-%m-%d}. Pass a later --before, or see: "
            f"evalkit persona reviewers --repo {github.repository}"
        )
    return material


def _from_dataset(dataset: Dataset, before: int | PullId | datetime | None, most: int) -> Material:
    """Gather the comments from a dataset. Its PRs are ordered as --last orders them."""
    rows = sorted(dataset.selected(), key=lambda row: row.age)
    held, time = _held_back(dataset, rows, before)
    earlier = {row.id: age for age, row in enumerate(rows[: len(rows) - len(held)])}
    material = Material(TimeCut(time, None, min(len(held), HELD_BACK)))
    for pull in dataset.pulls(rows):
        for comment in placed_comments(pull, dataset.reviewers)[0]:
            if pull.id not in earlier or (time and comment.created_at and comment.created_at >= time):
                material.later_phrases |= prose_phrases(comment.body)
                material.later += pull.id in earlier
            elif comment.body.strip():
                material.comments.append((pull.id, comment))
    material.comments = sorted(material.comments, key=lambda found: -earlier[found[0]])[:most]
    if not material.comments:
        raise EvalkitError(
            f"{dataset.path} has no comment of {dataset.reviewers.named} from before the pull requests "
            "that are held back to test on. Add pull requests, or pass a later --before."
        )
    return material


def _held_back(
    dataset: Dataset, rows: list[IndexedPull], before: int | PullId | datetime | None
) -> tuple[list[IndexedPull], datetime | None]:
    """Return the rows that are held back to test on, and the time of the cut."""
    if before is None:
        held = rows[-min(HELD_BACK, max(1, len(rows) // 2)) :]
        log.info(
            f"Holding back the latest {len(held)} pull requests, to test on: this is --before {held[0].id}."
        )
        return held, held[0].created_at
    if isinstance(before, datetime):
        if undated := next((row for row in rows if not row.created_at), None):
            raise EvalkitError(
                f"{undated.id} has no created_at in {dataset.path}. Give --before a pull request."
            )
        return [row for row in rows if row.age[0] >= before], before
    wanted = before if isinstance(before, int) else before.key
    found = [row for row in dataset.in_repos() if wanted in (row.id.number, row.id.key)]
    if len(found) != 1:
        raise EvalkitError(
            f"{dataset.path} has {len(found) or 'no'} pull requests {before}. Give one, as REPO#NUMBER."
        )
    held = [row for row in rows if row.age >= found[0].age]
    return held, found[0].created_at or (held[0].created_at if held else None)
