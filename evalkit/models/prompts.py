"""Prompts: Markdown files with $placeholders, and fences that keep other people's text as data."""

import re
from collections.abc import Collection
from pathlib import Path
from string import Template

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.models.output import THINKING_TAGS
from evalkit.store.files import read_text

# Characters of no width, where they split a word or a marker. Between emoji they have a use.
_HIDDEN = re.compile(
    "(?<=[ -~])"
    "[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f]++"
    "(?=[ -~])"
)
_MARKER = re.compile(
    rf"[<＜](?=/?(?:{THINKING_TAGS})>|[<＜]{{2}}\s*+(?:BEGIN|END)\b|\|(?:channel|start|message)\b)",
    re.IGNORECASE,
)
_VALUE = r"""["'`]?+(?:true|false|yes|no|tie|(?-i:[AB]))\b"""


def read_template(
    path: Path, *, needs: Collection[str], may_use: Collection[str] = (), task: str | None = None
) -> Template:
    """Read a prompt's template, and check that it has the placeholders that it `needs`.

    Fill it with `safe_substitute`, which leaves any other $ as it stands.
    """
    first, _, rest = (read_text(path, limit=limits.SMALL_FILE_BYTES).strip() + "\n").partition("\n")
    template = Template(f"{first.rstrip()}\n{rest}")
    if task and first.rstrip() != f"TASK: {task}":
        raise EvalkitError(f"{path} must start with the line `TASK: {task}`. Judges tell their tasks by it.")
    if absent := sorted(set(needs) - set(template.get_identifiers())):
        known = ", ".join(f"${name}" for name in (*needs, *may_use))
        raise EvalkitError(f"{path} lacks ${absent[0]}. Add it; the placeholders are {known}.")
    return template


def _spellings(word: str) -> str:
    """Return a pattern for `word` in which any letter may also be a JSON escape."""
    return "".join(rf"(?:{letter}|\\u00{ord(letter):x}|\\u00{ord(letter.upper()):x})" for letter in word)


class Fence:
    """A wrapper for untrusted text in a prompt, which leaves no verdict in it for a judge to echo.

    `keys` are the JSON keys of the evaluation's verdicts.
    """

    def __init__(self, *keys: str) -> None:
        key = "|".join(map(_spellings, keys))
        self._quoted_key = re.compile(rf"""["'`]({key})\\*+["'`](?=\s*+:)""", re.IGNORECASE)
        self._bare_key = re.compile(rf"(?<![\w“.-])({key})(?=\s*+:\s*+{_VALUE})", re.IGNORECASE)

    def defuse(self, text: str) -> str:
        """Change the punctuation of verdict keys, thinking tags and fence markers. The words stay."""
        text = self._bare_key.sub(r"“\1”", self._quoted_key.sub(r"“\1”", _HIDDEN.sub("", text)))
        return _MARKER.sub("‹", text)

    def __call__(self, label: str, text: str) -> str:
        """Return `text` between the lines <<<BEGIN LABEL>>> and <<<END LABEL>>>, which it cannot forge."""
        return f"<<<BEGIN {label.upper()}>>>\n{self.defuse(text)}\n<<<END {label.upper()}>>>"
