"""Reading labels.jsonl, as the page saves it or as someone has typed it."""

from pathlib import Path

from pydantic import model_validator

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.labels.items import question_of
from evalkit.persona.records.grades import Grade
from evalkit.store.records import Record, Version1, iter_lines, parse_line, with_plain_keys

# The keys that a line may answer with, by its item's question.
_ANSWERS = {"triage": {"substantive"}, "match": {"match", "substantive"}, "grade": {"grade", "repeats"}}


class Label(Record):
    """One line of a labels file. A line without an answer is skipped."""

    version: Version1 = 1
    id: str
    match: bool | None = None
    substantive: bool | None = None  # whether the comment counts. Without it, the triage stands
    grade: Grade | None = None
    repeats: str | None = None  # the id of another finding of the same review, which says the same

    @property
    def answer(self) -> dict[str, object]:
        return self.model_dump(exclude={"version", "id"}, exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, line: object) -> object:
        """Accept a spreadsheet's export, with capitals, stray spaces and empty cells."""
        if not isinstance(line, dict):
            return line
        if "real_comment" in line:
            raise ValueError("this is a file of `evalkit pairs`, which goes to `evalkit calibrate`")
        fields = {
            key: value.strip().lower() if isinstance(value, str) else value
            for key, value in with_plain_keys(line).items()
            if key in cls.model_fields
        }
        return {key: value for key, value in fields.items() if value not in ("", None)}


def read_labels(path: Path) -> dict[str, Label]:
    """Return a file's labels by their items' ids. Two different answers for one item are refused."""
    labels: dict[str, Label] = {}
    numbers: dict[str, int] = {}
    for number, line in iter_lines(path, EvalkitError, limit=limits.FILE_BYTES, line_limit=limits.LINE_CHARS):
        label = parse_line(line, Label, path, number, EvalkitError)
        if not label.answer:
            continue
        if fault := _fault_in(label):
            raise EvalkitError(f"{path}, line {number}: {fault}.")
        if labels.setdefault(label.id, label).answer != label.answer:
            raise EvalkitError(
                f"{path}: lines {numbers[label.id]} and {number} give different answers for {label.id[:40]}. "
                "Keep one."
            )
        numbers.setdefault(label.id, number)
    if not labels:
        raise EvalkitError(f'{path} has no label. A line needs "match" or "grade". See: evalkit label --help')
    return labels


def _fault_in(label: Label) -> str | None:
    question = question_of(label.id)
    if question in _ANSWERS and (wrong := sorted(label.answer.keys() - _ANSWERS[question])):
        return f'"{wrong[0]}" does not answer a {question} item. Give "{min(_ANSWERS[question])}"'
    if label.repeats and not label.grade:
        return 'a repeat needs its "grade" too'
    if label.match and label.substantive is False:
        return 'a comment that does not count cannot be matched. Change "match" or "substantive"'
    return None
