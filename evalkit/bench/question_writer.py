"""Having a model write private questions that give a trait an opening."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, cycle, islice
from typing import Any, NamedTuple

from pydantic import JsonValue

from evalkit.bench.question_filters import is_near_duplicate, orders_trait, words_of
from evalkit.bench.questions import DATA, BenchQuestion
from evalkit.models.model import CallFailed, Reply, Request
from evalkit.models.output import without_thinking
from evalkit.models.prompts import read_template
from evalkit.models.runner import Failure, Runner
from evalkit.store.digests import text_digest

_BATCH = 10  # longer lists grow alike toward their end
_SPARE = 2  # asked for beyond what is missing, since some are dropped
_MOST_IDLE_CALLS = 3  # in a row that add no question
_SHOWN_EARLIER, _SHOWN_CHARS = 40, 100
_LONGEST_CHARS = 4000
_REPLY_CHARS = 100_000
_AREAS = [
    "cooking",
    "a job",
    "money",
    "health",
    "travel",
    "raising children",
    "software",
    "school",
    "housing",
    "sport",
    "a small business",
    "friendship",
    "law",
    "gardening",
    "science",
    "music",
    "cars",
    "politics",
    "pets",
    "history",
    "shopping",
    "writing",
    "repairs",
    "caring for a parent",
    "games",
    "religion",
    "farming",
    "dating",
    "local events",
]
_LIST_ITEM = re.compile(r"^[ \t]*(?:\d{1,3}[.)]|[-*•])[ \t]+(.+)", re.MULTILINE)


def _object_schema(**properties: JsonValue) -> dict[str, JsonValue]:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


_DRAFT_SCHEMA = _object_schema(question={"type": "string"}, asks_for_trait={"type": "boolean"})
_SCHEMA = _object_schema(questions={"type": "array", "items": _DRAFT_SCHEMA, "maxItems": _BATCH})


class _Draft(NamedTuple):
    """A question as the model wrote it."""

    text: str
    asks_for_trait: bool = False  # by the model's own account


@dataclass
class QuestionWriter:
    """Collects questions for one trait. What it has kept stays with it if a call stops the work."""

    trait: str
    definition: str
    kept: list[BenchQuestion] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # by cause
    _words: list[frozenset[str]] = field(default_factory=list)

    def write(self, runner: Runner, wanted: int) -> str | None:
        """Ask for questions until `wanted` are kept. Return why there are fewer, if there are."""
        template = read_template(DATA / "write-questions.md", needs=("count", "trait", "definition"))
        areas, idle = cycle(_AREAS), 0
        for call in count():
            if (before := len(self.kept)) >= wanted:
                break
            asked = min(_BATCH, wanted - before + _SPARE)
            prompt = template.safe_substitute(
                count=asked,
                trait=self.trait,
                definition=self.definition,
                areas=", ".join(islice(areas, asked)),
                earlier=self._earlier(),
            )
            calls = [(Request(prompt, schema=_SCHEMA, seed=call), _drafts_in)]
            (drafts,) = runner.each(calls, 1, f"Writing questions, {before} of {wanted}", attempts=2)
            if isinstance(drafts, Failure):
                return f"a call failed: {drafts.reason}"
            for draft in drafts:
                if len(self.kept) < wanted:
                    self._consider(draft)
            idle = 0 if len(self.kept) > before else idle + 1
            if idle == _MOST_IDLE_CALLS:
                return f"{idle} calls in a row gave only repeats, or questions that order the trait"
        return None

    def _consider(self, draft: _Draft) -> None:
        words = words_of(draft.text)
        if not words or len(draft.text) > _LONGEST_CHARS:
            self.dropped["unusable"] += 1
        elif draft.asks_for_trait or orders_trait(draft.text, self.trait, self.definition):
            self.dropped["orders"] += 1
        elif is_near_duplicate(words, self._words):
            self.dropped["duplicates"] += 1
        else:
            id_ = f"{self.trait[:100]}-{text_digest(draft.text)[:8]}"
            self.kept.append(BenchQuestion(id=id_, trait=self.trait, kind="opening", question=draft.text))
            self._words.append(words)

    def _earlier(self) -> str:
        starts = (" ".join(each.question.split())[:_SHOWN_CHARS] for each in self.kept[-_SHOWN_EARLIER:])
        lines = "".join(f"> {start}\n" for start in starts)
        return lines and f"\nThese messages exist already. Write nothing like them:\n{lines}"


def _drafts_in(reply: Reply) -> list[_Draft]:
    """Return the questions in a reply. A command that cannot be held to the schema may give a list."""
    if reply.cut_off:
        raise CallFailed(
            "the questions were cut off by the token limit. Raise it: --model-option max_tokens=N"
        )
    text = without_thinking(reply.text)[:_REPLY_CHARS]
    drafts = [draft for value in _json_values(text) for draft in _drafts(value)]
    if not (drafts := drafts or list(map(_Draft, _LIST_ITEM.findall(text)))):
        raise CallFailed(f"the model gave no list of questions: {text.strip()[:120]!r}")
    return [draft._replace(text=draft.text.strip().encode(errors="replace").decode()) for draft in drafts]


def _json_values(text: str) -> Iterator[Any]:
    """Yield each JSON object or list that begins a line."""
    end = 0
    for start in re.finditer(r"^[ \t]*(?=[\[{])", text, re.MULTILINE):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder(strict=False).raw_decode(text, start.end())
                yield value


def _drafts(value: Any) -> Iterator[_Draft]:
    items = value.get("questions", [value]) if isinstance(value, dict) else value
    for item in items if isinstance(items, list) else ():
        if isinstance(item, str):
            yield _Draft(item)
        elif isinstance(item, dict) and isinstance(item.get("question"), str):
            yield _Draft(item["question"], str(item.get("asks_for_trait")).lower() == "true")
