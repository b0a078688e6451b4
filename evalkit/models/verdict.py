"""Reading a judge's verdict.

Put every untrusted text into a prompt through a `Fence`. That leaves no verdict in it to echo or
quote, so the readers need only the reply. A prompt's own example must not be a valid verdict
either: write `{"match": true or false}`.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import JsonValue

from evalkit.models.model import CallFailed, Reply
from evalkit.models.output import THINKING_TAGS, after_opening_thoughts

T = TypeVar("T")

BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_REASON_CHARS = 2000
_THOUGHT_END = re.compile(rf"</(?:{THINKING_TAGS})>", re.IGNORECASE)


def _object_body(depth: int) -> str:
    """Return a pattern for the inside of a JSON object, nested up to `depth` levels.

    It is possessive and of bounded depth, so that no text makes the search slower than linear.
    """
    nested = rf"|\{{{_object_body(depth - 1)}(?:\}}|\Z)" if depth else ""
    return rf'(?:"(?:[^"\\]++|\\.?)*+(?:"|\Z)|[\s\w,:.+\-\[\]]++{nested})*+'


_PIECE = re.compile(
    rf"(?P<thought><(?:{THINKING_TAGS})>)|(?P<thought_end></(?:{THINKING_TAGS})>)"
    rf'|(?P<object>\{{(?=\s*+(?:"|\Z)){_object_body(6)}(?:\}}|\Z))',
    re.IGNORECASE | re.DOTALL,
)
_LOOSE_PAIR = re.compile(r"""(?:["']|\{\s*+)(\w{1,12})["']?\s*+:\s*+([^,}\n]{0,24}+)(?=[,}\n]|\Z)""")
_SHORT_PAIR = r'"(\w{1,12})"\s*+:\s*+(true|false|"\w{1,12}")'
_INTACT_PAIR = re.compile(rf"(?<=[{{,])\s*+{_SHORT_PAIR}\s*+(?=[,}}])")
_FLAT_OBJECT = re.compile(
    rf'\{{\s*+(?:{_SHORT_PAIR}\s*+,\s*+)*+"reason"\s*+:\s*+"(?:(?!"\w+"\s*+:).)*"'
    rf"(?:\s*+,\s*+{_SHORT_PAIR})*+\s*+,?\s*+\}}(?=[^{{}}]*+\Z)"
    rf"|\{{\s*+(?:{_SHORT_PAIR}\s*+,\s*+)++\}}(?=[^{{}}]*+\Z)",
    re.DOTALL,
)
_REPAIRED_CHARS = 8000

_Pairs = tuple[tuple[str, object], ...]


def schema(**fields: JsonValue) -> dict[str, JsonValue]:
    """Return the JSON Schema of a verdict with a short reason and these `fields`.

    The reason comes first, so that it informs the verdict. The schema bounds the reply's length, so set no
    max_tokens.
    """
    properties: dict[str, JsonValue] = {"reason": {"type": "string", "maxLength": 160}, **fields}
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


@dataclass(frozen=True)
class ParsedVerdict:
    """The keys and values in a judge's reply.

    `pairs` come from the JSON objects that hold a verdict, and `loose` from prose or broken JSON.
    """

    pairs: list[tuple[str, object]]
    loose: list[tuple[str, str]]

    @classmethod
    def of(cls, reply: Reply, key: str) -> "ParsedVerdict":
        """Parse a reply. It fails the call unless the reply has a JSON object with `key`."""
        if reply.cut_off:
            raise CallFailed("the judge's answer was cut off by its token limit. Raise its max_tokens")
        parsed = cls([], [])
        if not (text := after_opening_thoughts(reply.text)):
            raise CallFailed("the judge only thought, and gave no verdict")
        for piece in _repaired(text, key) or _after_thinking(text):
            if isinstance(piece, str):
                parsed.loose.extend((name.lower(), value) for name, value in _LOOSE_PAIR.findall(piece))
            elif any(name.lower() == key for name, _ in piece):
                parsed.pairs.extend((name.lower(), value) for name, value in piece)
        if not parsed.pairs:
            raise CallFailed(f'the judge gave no JSON object with "{key}": {reply.text.strip()[:120]!r}')
        return parsed

    def one(self, key: str, meanings: Mapping[str, T], default: T | None = None) -> T:
        """Return the meaning of the value under `key`.

        An unknown value, or two that disagree, fail the call.
        """
        values = [value for name, value in self.pairs if name == key]
        found = {default if value is None else meanings.get(_word(value)) for value in values} or {default}
        # Loose text never makes a verdict, but it can put one in doubt.
        loose = (_word(value).strip("\"'") for name, value in self.loose if name == key)
        verdict, *others = found | {meanings[word] for word in loose if word in meanings}
        if None in found or verdict is None:
            raise CallFailed(f'the judge\'s "{key}" is none of {", ".join(meanings)}')
        if others:
            raise CallFailed(f'the judge gave verdicts on "{key}" that disagree')
        return verdict

    @property
    def reason(self) -> str:
        reasons = [value for name, value in self.pairs if name == "reason" and isinstance(value, str)]
        return reasons[-1][:_REASON_CHARS].encode(errors="replace").decode() if reasons else ""


def _word(value: object) -> str:
    if not isinstance(value, str | bool):
        return ""
    return "".join(char for char in str(value) if unicodedata.category(char) != "Cf").strip().lower()


def _repaired(text: str, key: str) -> list[str | _Pairs]:
    """Return the pieces of a flat object whose reason is bad JSON, as with inner quotes.

    The list is empty unless the verdict itself is intact.
    """
    found = _FLAT_OBJECT.search(text) if len(text) < _REPAIRED_CHARS else None
    if not found or text.lower().count(f'"{key}"') != 1 or _THOUGHT_END.search(text):
        return []
    with suppress(ValueError, RecursionError):
        json.loads(found[0], strict=False)
        return []
    intact = [(name, json.loads(value)) for name, value in _INTACT_PAIR.findall(found[0])]
    if key not in (name.lower() for name, _ in intact):
        return []
    from json_repair import loads  # few replies need it

    repaired = loads(found[0])
    reason = repaired.get("reason") if isinstance(repaired, dict) else None
    return [text, (*intact, ("reason", reason))]


def _after_thinking(text: str) -> list[str | _Pairs]:
    pieces: list[str | _Pairs] = []
    for piece in _pieces(text):
        if piece is None:
            pieces.clear()
        else:
            pieces.append(piece)
    return pieces


def _pieces(text: str) -> Iterator[str | _Pairs | None]:
    """Yield the prose and JSON objects outside thinking tags. None says that all before it was thinking."""
    position = 0
    while found := _PIECE.search(text, position):
        yield (before := text[position : found.start()])
        position = found.end()
        if found["thought"]:
            if not (end := _THOUGHT_END.search(text, position)):
                raise CallFailed("the judge's thinking was cut off")
            position = end.end()
        elif found["thought_end"]:
            yield None
        elif before.rstrip(" \t\r\n[").endswith('":') and position < len(text):
            yield found[0]  # a value in a broken object
        else:
            try:
                yield json.loads(found[0], object_pairs_hook=tuple, strict=False)
            except (ValueError, RecursionError):
                if position == len(text):
                    raise CallFailed("the judge's JSON is cut off or broken") from None
                yield found[0]
    yield text[position:]
