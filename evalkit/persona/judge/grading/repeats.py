"""Find the findings that say again what another has said, so that no point is useful twice."""

from collections.abc import Sequence

from evalkit.models.runner import Failure
from evalkit.persona.judge.overlap import content_words
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.judge.questions import SAME_FINDING, JudgeInput, Match, Pair
from evalkit.persona.judge.whole.matching import NEAR
from evalkit.persona.records.diffs import cut_at
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.leaks import words
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision

_TRIES = 2  # the most other findings that the judge compares one with
_LOOKED_AT = 50  # the most other findings that those are chosen from
_ALIKE = 0.25  # the share of the shorter one's words that two distant findings must have in common


def with_repeats(
    judge: Judge, revisions: Sequence[ReviewedRevision]
) -> tuple[list[ReviewedRevision], list[str]]:
    """Mark the repeats among each revision's graded findings. Also return why any call failed.

    The same words in the same file are a repeat. Of other useful findings, the judge is asked about those
    that lie near each other or share words. A finding that matched a comment is never a repeat.
    """
    findings = [_with_copies_marked(revision.findings) for revision in revisions]
    asked = [
        (own, index, as_pair(earlier, own[index], revision.files, judge.review_chars))
        for own, revision in zip(findings, revisions, strict=True)
        for index, earlier in _suspects(own)
    ]
    verdicts = judge.ask(SAME_FINDING, [pair for *_, pair in asked], "Looking for repeats") if asked else []
    for (own, index, _), verdict in zip(asked, verdicts, strict=True):
        if isinstance(verdict, Match) and verdict.match:
            own[index] = own[index].replace(repeat=True)
    failures = []
    for (own, index, _), verdict in zip(asked, verdicts, strict=True):
        if isinstance(verdict, Failure) and not own[index].repeat:
            reason = f"the check for a repeat failed: {verdict.reason}"
            own[index] = own[index].replace(grade="ungraded", grade_reason=reason)
            failures.append(reason)
    marked = [
        revision.replace(findings=tuple(own)) for revision, own in zip(revisions, findings, strict=True)
    ]
    return marked, failures


def as_pair(first: Finding, second: Finding, files: Sequence[FilePatch], finding_chars: int) -> Pair:
    """Return two findings as the judge sees them, when it is asked whether they are the same."""
    patch = next((file.patch for file in files if file.path == first.path), "")
    code = (first.line and cut_at(patch, first.line, "RIGHT")) or ""
    comment = JudgeInput(code, first.body[:finding_chars], path=first.path or "", review_place=second.place)
    return comment, second.body[:finding_chars]


def _in_order_of_credit(findings: Sequence[JudgedFinding]) -> list[int]:
    """Return the findings' indices. Those that matched come first, and then the other useful ones."""
    return sorted(
        range(len(findings)), key=lambda at: (not findings[at].match, findings[at].worth != "useful")
    )


def _with_copies_marked(findings: Sequence[JudgedFinding]) -> list[JudgedFinding]:
    marked, seen = list(findings), set[object]()
    for index in _in_order_of_credit(findings):
        finding = findings[index]
        if (text := (finding.path, *words(finding.body))) in seen and not finding.match:
            marked[index] = finding.replace(repeat=True)
        seen.add(text)
    return marked


def _suspects(findings: Sequence[JudgedFinding]) -> list[tuple[int, JudgedFinding]]:
    """Return the index of each useful finding that may be a repeat, with a finding that it may repeat."""
    useful = [index for index in _in_order_of_credit(findings) if findings[index].worth == "useful"]
    vocabulary = {index: content_words(findings[index].body) for index in useful}

    def between(a: int, b: int) -> float:
        return likeness(findings[a], findings[b], vocabulary[a], vocabulary[b])

    suspects = []
    for turn, index in enumerate(useful):
        earlier = () if findings[index].match else useful[max(0, turn - _LOOKED_AT) : turn]
        alike = {other: share for other in earlier if (share := between(index, other)) >= _ALIKE}
        suspects += [(index, findings[other]) for other in sorted(alike, key=lambda at: -alike[at])[:_TRIES]]
    return suspects


def likeness(a: Finding, b: Finding, words_of_a: frozenset[str], words_of_b: frozenset[str]) -> float:
    """Return the share of the shorter finding's words that the other has, and more if they lie near."""
    shared = len(words_of_a & words_of_b) / max(1, min(len(words_of_a), len(words_of_b)))
    return shared + _ALIKE * are_near(a, b)


def are_near(a: Finding, b: Finding) -> bool:
    """Return whether two findings lie near each other. One without a place may lie anywhere."""
    if not (a.path and b.path):
        return True
    return a.path == b.path and (not (a.line and b.line) or abs(a.line - b.line) <= NEAR)
