"""Reading the answers that a table's verdicts were about."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ConfigDict

from evalkit.errors import EvalkitError
from evalkit.store.receipt import receipt_of
from evalkit.store.records import Record, iter_jsonl


class _Answer(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str
    question: str
    response: str | None


def read_answers(paths: Iterable[Path]) -> dict[tuple[str, str], str]:
    """Return the answers in these JSONL files, by model and question."""
    answers: dict[tuple[str, str], str] = {}
    for path in paths:
        number = 0
        for number, line in enumerate(iter_jsonl(path, _Answer, own=receipt_of(path).exists()), 1):
            model, question = line.model.strip(), line.question.strip()
            if (
                line.response is not None
                and answers.setdefault((model, question), line.response) != line.response
            ):
                raise EvalkitError(
                    f"{path}, answer {number} is a second, different answer of {model[:80]} "
                    f'to "{question[:80]}". Keep the one that was judged.'
                )
        if not number:
            raise EvalkitError(
                f"{path} holds no answers. Give one JSON object a line, with model, question and response."
            )
    return answers
