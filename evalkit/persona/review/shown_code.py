"""The code that a job shows, described so that a sandbox's guard can keep its later versions out."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from evalkit.isolation.code_under_test import ChangedCode, CodeUnderTest
from evalkit.persona.records.blind import read_blind, read_diffs
from evalkit.persona.records.jobs import ReviewFiles
from evalkit.persona.records.layout import task_of
from evalkit.persona.records.lines import BlindDiff, BlindRevision


def code_under_test(pulls: Iterable[ReviewFiles]) -> tuple[CodeUnderTest, ...]:
    """Return each repository's commits, with the lines that its blind files show."""
    by_repo: dict[str | None, dict[Path, ReviewFiles]] = {}
    for files in pulls:  # the runs of a study link to the same blind files
        by_repo.setdefault(files.origin.repo_sha256, {})[files.blind.resolve()] = files
    return tuple(
        CodeUnderTest(
            repo_sha256=repo,
            commits=tuple(commit for files in of_repo.values() for commit in files.origin.commits),
            files=tuple(dict.fromkeys(code for files in of_repo.values() for code in _changed(files.blind))),
        )
        for repo, of_repo in by_repo.items()
    )


def _changed(path: Path) -> Iterator[ChangedCode]:
    diffs: Iterable[BlindDiff | BlindRevision]
    if task_of(path).has_context:
        blind = read_blind(path)
        yield from (ChangedCode.of(hunk.path, hunk.diff_hunk) for hunk in blind.hunks)
        diffs = blind.revisions
    else:
        diffs = read_diffs(path)
    yield from (ChangedCode.of(file.path, file.patch) for diff in diffs for file in diff.files)
