"""The controls on grades: reviewers that understand nothing, and found bugs graded again on their twins."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evalkit.models.runner import Failure
from evalkit.persona.judge import stock
from evalkit.persona.judge.grade_question import GRADE, Graded, GradeInput
from evalkit.persona.judge.grading.code import ShownCode, tree_files
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.whole.verify import VerifiedFindings
from evalkit.persona.records.blind import Trees, read_diffs, read_twins
from evalkit.persona.records.diffs import rows, split_hunks
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.grades import NOISY, USEFUL
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision
from evalkit.persona.records.sampling import control_sample, shuffled
from evalkit.persona.settings import ControlLevel
from evalkit.stats.proportions import ClusteredSample

FLOOR_FINDINGS = 24  # of each floor reviewer
_NAME = re.compile(r"[^\W\d]\w{2,40}")


def _stock_concern(line: str, turn: int) -> str:
    return f"`{max(_NAME.findall(line), key=len)}`: {stock.CONCERNS[turn % len(stock.CONCERNS)]}"


def _repeated_code(line: str, _turn: int) -> str:
    return f"I noticed this code: {line}"


def _mixed_words(line: str, turn: int) -> str:
    return f"{stock.WORDS[turn % len(stock.WORDS)].capitalize()} {' '.join(_NAME.findall(line)[:5])}."


# Each writes a finding from one added line, and from how many it has written before.
_FLOOR_REVIEWERS: tuple[Callable[[str, int], str], ...] = (_stock_concern, _repeated_code, _mixed_words)


class GradedFloor(NamedTuple):
    """Whether each finding of the best floor reviewer was graded useful. It is None without an added line."""

    best: ClusteredSample | None
    failures: list[str]


def grade_floor(judge: Judge, pulls: Sequence[VerifiedFindings]) -> GradedFloor:
    """Grade the floor reviewers on lines that depend on the diffs alone, so that runs share the verdicts.

    A failed call counts as useful, so that no failure makes a reviewer credible.
    """
    spots = list(_spots(pulls))
    samples, failures = [], []
    for write in _FLOOR_REVIEWERS if spots else ():
        asked = [
            code.beside(line.replace(body=write(line.body, turn)), judge.review_chars)
            for turn, (_, code, line) in enumerate(spots)
        ]
        verdicts = judge.ask(GRADE, asked, "Grading the floor", shared=True)
        failures += [verdict.reason for verdict in verdicts if isinstance(verdict, Failure)]
        outcomes = [isinstance(verdict, Failure) or verdict.is_useful for verdict in verdicts]
        samples.append(ClusteredSample(outcomes, [stem for stem, *_ in spots]))
    return GradedFloor(max(samples, key=lambda sample: sample.mean, default=None), failures)


def _spots(pulls: Sequence[VerifiedFindings]) -> Iterator[tuple[str, ShownCode, Finding]]:
    """Yield added lines from all over the PRs. Each is a finding whose body is the line."""
    each, left = -(-FLOOR_FINDINGS // max(1, len(pulls))), FLOOR_FINDINGS
    for pull in shuffled(pulls, lambda pull: pull.stem):
        files = next((diff.files for diff in read_diffs(pull.blind)), [])
        added = [
            (file.path, row.new, text)
            for file in files
            for hunk in split_hunks(file.patch)
            for row in rows(hunk)
            if row.text.startswith("+") and _NAME.search(text := row.text[1:300].strip())
        ]
        code, count = ShownCode(files), min(each, left, len(added))
        for turn in range(count):
            path, line, text = added[(2 * turn + 1) * len(added) // (2 * count)]
            yield pull.stem, code, Finding(path=path, line=line, body=text)
        if not (left := left - count):
            return


class GradedTwins(NamedTuple):
    """For each found bug, whether its finding was graded useful on the culprit and as noise on the twin."""

    right: list[bool]
    failures: list[str]


def grade_twins(
    judge: Judge,
    pulls: Sequence[VerifiedFindings],
    graded: Mapping[str, Sequence[ReviewedRevision]],
    level: ControlLevel,
) -> GradedTwins:
    """Grade each found bug's finding again on the bug's twin, where it is false. That tests the judge."""
    found = [
        (pull, bug, finding)
        for pull in pulls
        if pull.receipt and "twins" in pull.receipt.blind_sha256
        for twins in [{twin.id for twin in read_twins(pull.blind)}]
        for revision in graded[pull.stem]
        for finding in revision.findings
        # A finding that reports two bugs is still half true where one of them is repaired.
        if len(finding.comments) == 1
        and finding.grade != "ungraded"
        and (bug := finding.comments[0]) in twins
    ]
    found = control_sample(found, lambda entry: (entry[0].stem, entry[1]), level)
    asked = [_on_twin(pull, bug, finding, judge.review_chars) for pull, bug, finding in found]
    verdicts = judge.ask(GRADE, asked, "Grading on twins") if asked else []
    return GradedTwins(
        [
            finding.grade in USEFUL and verdict.grade in NOISY
            for (*_, finding), verdict in zip(found, verdicts, strict=True)
            if isinstance(verdict, Graded)
        ],
        [verdict.reason for verdict in verdicts if isinstance(verdict, Failure)],
    )


def _on_twin(pull: VerifiedFindings, bug: int, finding: JudgedFinding, finding_chars: int) -> GradeInput:
    files = next(twin.files for twin in read_twins(pull.blind) if twin.id == bug)
    tree = Trees((pull.receipt and pull.receipt.trees) or ()).of_twin(bug)
    return ShownCode(files, tree_files(pull.blind, tree, [finding.path])).beside(finding, finding_chars)
