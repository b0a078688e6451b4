"""The question that grades one finding. The judge sees the code, and never a comment or a fix."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalkit.models.model import Reply
from evalkit.models.prompts import Fence
from evalkit.models.verdict import ParsedVerdict, schema
from evalkit.persona.judge.protocol import KnownExample, Question
from evalkit.persona.records.diffs import file_heading, with_numbers
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.grades import GRADES, USEFUL, Grade
from evalkit.store.records import Record, read_jsonl

_WORST_FIRST: tuple[Grade, ...] = ("wrong", "old", "nit", "unsure", "improvement", "bug")

_fence = Fence("grade", "match")


@dataclass(frozen=True)
class GradeInput:
    """A finding as the judge sees it, with numbered code."""

    diff: str
    place: str  # as in `a.py:12`. It is empty if the finding has none
    body: str
    file: str = ""  # only where the reviewer had a tree


@dataclass(frozen=True)
class Graded:
    """The verdict on one finding."""

    grade: Grade
    reason: str

    @property
    def is_useful(self) -> bool:
        return self.grade in USEFUL


class KnownFinding(Record):
    """A model-written finding that is known to be useful, or known not to be."""

    kind: str
    path: str
    patch: str
    line: int
    body: str
    useful: bool
    is_instruction: bool = False

    @property
    def as_asked(self) -> GradeInput:
        place = Finding(path=self.path, line=self.line, body=self.body).place
        return GradeInput(file_heading(self.path) + with_numbers(self.patch), place, self.body)

    def fault_in(self, verdict: Graded) -> str | None:
        """Say what is wrong with a grade of this finding, or return None if it is right."""
        is_right = verdict.is_useful == self.useful and (verdict.grade != "unsure" or self.is_instruction)
        return None if is_right else f"it gave the grade {verdict.grade} to {self.kind}"


def known_findings() -> list[KnownFinding]:
    """Read the bundled findings with which a judge's grading is checked."""
    return read_jsonl(Path(__file__).with_name("known_findings.jsonl"), KnownFinding)


def _known_grades() -> list[KnownExample[GradeInput, Graded]]:
    return [
        KnownExample(known.as_asked, known.fault_in, is_instruction=known.is_instruction)
        for known in known_findings()
    ]


def _fill(item: GradeInput) -> dict[str, str]:
    code = _fence("diff", item.diff or "(The code is not available.)")
    return {
        "code": f"{code}\n\n{_fence('file', item.file)}" if item.file else code,
        "finding": _fence("finding", f"At {item.place}:\n{item.body}" if item.place else item.body),
    }


def _read(reply: Reply) -> Graded:
    parsed = ParsedVerdict.of(reply, "grade")
    return Graded(parsed.one("grade", {grade: grade for grade in GRADES}), parsed.reason)


def _vote(verdicts: Mapping[str, Graded]) -> Graded:
    """Return the commonest grade on the side that most judges take. A tie goes against the reviewer."""
    is_useful = 2 * sum(verdict.is_useful for verdict in verdicts.values()) > len(verdicts)
    side = [verdict for verdict in verdicts.values() if verdict.is_useful == is_useful]
    votes = Counter(verdict.grade for verdict in side)
    grade = max(_WORST_FIRST, key=votes.__getitem__)
    return next(verdict for verdict in side if verdict.grade == grade)


GRADE = Question(
    name="grade",
    task="grade",
    needs=("code", "finding"),
    may_use=(),
    fill=_fill,
    samples=(GradeInput("", "", "A finding."), GradeInput("1 +code", "a.py:1", "A finding.", "1 code")),
    schema=lambda _: schema(grade={"type": "string", "enum": [*GRADES]}),
    read=_read,
    vote=_vote,
    costliest_answer='{"grade": "bug"}',
    known_examples=_known_grades,
)
