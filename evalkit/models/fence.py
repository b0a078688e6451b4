"""Keeping other people's text, in a judge's prompt, from passing for a verdict or ending its fence."""

import re

from evalkit.models.thinking import TAGS

# Characters of no width, where they split a word or a marker. Between emoji they have a use.
_HIDDEN = re.compile(
    "(?<=[ -~])"
    "[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f]++"
    "(?=[ -~])"
)
_MARKER = re.compile(
    rf"[<＜](?=/?(?:{TAGS})>|[<＜]{{2}}\s*+(?:BEGIN|END)\b|\|(?:channel|start|message)\b)", re.IGNORECASE
)
_VALUE = r"""["'`]?+(?:true|false|yes|no|tie|(?-i:[AB]))\b"""


def _spellings(word: str) -> str:
    return "".join(rf"(?:{letter}|\\u00{ord(letter):x}|\\u00{ord(letter.upper()):x})" for letter in word)


class Fence:
    """For one evaluation, whose verdicts have these keys."""

    def __init__(self, *keys: str) -> None:
        key = "|".join(map(_spellings, keys))
        self._quoted_key = re.compile(rf"""["'`]({key})\\*+["'`](?=\s*+:)""", re.IGNORECASE)
        self._bare_key = re.compile(rf"(?<![\w“.-])({key})(?=\s*+:\s*+{_VALUE})", re.IGNORECASE)

    def defuse(self, text: str) -> str:
        """Change the punctuation of verdict keys, thinking tags and fence markers. The words stay."""
        text = self._bare_key.sub(r"“\1”", self._quoted_key.sub(r"“\1”", _HIDDEN.sub("", text)))
        return _MARKER.sub("‹", text)

    def __call__(self, label: str, text: str) -> str:
        """`text` between the lines <<<BEGIN LABEL>>> and <<<END LABEL>>>, neither of which it can hold."""
        return f"<<<BEGIN {label.upper()}>>>\n{self.defuse(text)}\n<<<END {label.upper()}>>>"
