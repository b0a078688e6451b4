"""A judge's verdict: keeping other people's text from passing for one, and reading it.

Put every untrusted text into a prompt through a `Fence`. That leaves no verdict in it to echo or
quote, so the readers need only the reply. A prompt's own example must not be a valid verdict
either: write `{"match": true or false}`.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from pydantic import JsonValue

from evalkit.models.model import CallFailed, Reply

T = TypeVar("T")


def schema(**fields: JsonValue) -> dict[str, JsonValue]:
    """The reason comes first, so that it informs the verdict. It bounds the reply: set no max_tokens."""
    properties: dict[str, JsonValue] = {"reason": {"type": "string", "maxLength": 160}, **fields}
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_REASON_CHARS = 2000


def _spellings(word: str) -> str:
    return "".join(rf"(?:{letter}|\\u00{ord(letter):x}|\\u00{ord(letter.upper()):x})" for letter in word)


_MARKER = re.compile(r"<(?=/?think(?:ing)?>|<<\s*+(?:BEGIN|END)\b)", re.IGNORECASE)
_THOUGHT_END = re.compile(r"</think(?:ing)?>", re.IGNORECASE)


class Fence:
    """For one evaluation, whose verdicts have these keys."""

    def __init__(self, *keys: str) -> None:
        self._quoted_key = re.compile(rf'"({"|".join(map(_spellings, keys))})\\*+"(?=\s*+:)', re.IGNORECASE)

    def defuse(self, text: str) -> str:
        """Change the punctuation of verdict keys, thinking tags and fence markers. The words stay."""
        return _MARKER.sub("‹", self._quoted_key.sub(r"“\1”", text))

    def __call__(self, label: str, text: str) -> str:
        """`text` between the lines <<<BEGIN LABEL>>> and <<<END LABEL>>>, neither of which it can hold."""
        return f"<<<BEGIN {label.upper()}>>>\n{self.defuse(text)}\n<<<END {label.upper()}>>>"


def _object_body(depth: int) -> str:
    """Possessive and of bounded depth, so that no text makes the search slower than linear."""
    nested = rf"|\{{{_object_body(depth - 1)}(?:\}}|\Z)" if depth else ""
    return rf'(?:"(?:[^"\\]++|\\.?)*+(?:"|\Z)|[\s\w,:.+\-\[\]]++{nested})*+'


_PIECE = re.compile(
    r"(?P<thought><think(?:ing)?>)|(?P<thought_end></think(?:ing)?>)"
    rf'|(?P<object>\{{(?=\s*+(?:"|\Z)){_object_body(6)}(?:\}}|\Z))',
    re.IGNORECASE | re.DOTALL,
)
_LOOSE_PAIR = re.compile(r"""(?:["']|\{\s*+)(\w{1,12})["']?\s*+:\s*+([^,}\n]{0,24}+)(?=[,}\n]|\Z)""")

_Pairs = tuple[tuple[str, object], ...]


@dataclass(frozen=True)
class Said:
    """The keys and values of a reply: in its verdicts, and loose in prose or broken JSON."""

    pairs: list[tuple[str, object]]
    loose: list[tuple[str, str]]

    @classmethod
    def of(cls, reply: Reply, key: str) -> "Said":
        if reply.cut_off:
            raise CallFailed("the judge's answer was cut off by its token limit")
        said = cls([], [])
        for piece in _after_thinking(reply.text):
            if isinstance(piece, str):
                said.loose.extend((name.lower(), value) for name, value in _LOOSE_PAIR.findall(piece))
            elif any(name.lower() == key for name, _ in piece):
                said.pairs.extend((name.lower(), value) for name, value in piece)
        if not said.pairs:
            raise CallFailed(f'the judge gave no JSON object with "{key}": {reply.text.strip()[:120]!r}')
        return said

    def one(self, key: str, meanings: Mapping[str, T], default: T | None = None) -> T:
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
    return "".join(c for c in str(value) if unicodedata.category(c) != "Cf").strip().lower()


def _after_thinking(text: str) -> list[str | _Pairs]:
    pieces: list[str | _Pairs] = []
    for piece in _pieces(text):
        if piece is None:
            pieces.clear()
        else:
            pieces.append(piece)
    return pieces


def _pieces(text: str) -> Iterator[str | _Pairs | None]:
    """Prose and JSON objects outside thinking tags. None says that all before it was thinking."""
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
