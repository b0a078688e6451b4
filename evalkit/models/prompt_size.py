"""How many tokens a request's prompt may take. Providers do not all publish their tokenizers."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_IMAGE_TOKENS = 6000  # providers scale an image down, and bill it by its pixels
_MARGIN = 1.1  # made-up words take a little more than a token a syllable
_IMAGES = ("image", "image_url", "input_image")
_CONSONANT = "[b-df-hj-np-tv-z]"
# Words take about a token for each syllable. A long run of letters and digits, as in a hash, is no word.
_PIECE = re.compile(
    rf"(?P<code>[A-Za-z0-9]{{32,}})| ?(?:[A-Z]|{_CONSONANT})?{_CONSONANT}?[aeiou]{{1,2}}{_CONSONANT}?"
    r"| {2,8}| [!-/:-~]".encode()
)


class PromptSize(NamedTuple):
    """Two counts of a prompt's tokens."""

    most: int  # one for each byte, which no tokenizer passes
    likely: int  # an estimate that errs on the high side

    @classmethod
    def of(cls, value: object) -> "PromptSize":
        """Measure a request's body, or any part of one."""
        sizes = list(_sizes(value))
        return cls(sum(size.most for size in sizes), sum(size.likely for size in sizes))


def _sizes(value: object) -> Iterator[PromptSize]:
    if isinstance(value, dict) and value.get("type") in _IMAGES:
        yield PromptSize(_IMAGE_TOKENS, _IMAGE_TOKENS)
    elif isinstance(value, dict | list | tuple):
        for inner in value.items() if isinstance(value, dict) else value:
            yield from _sizes(inner)
    else:
        # Some tokenizers first spell out ligatures, of which one can be 18 letters.
        forms = str(value), unicodedata.normalize("NFKC", str(value))
        text = max((form.encode(errors="replace") for form in forms), key=len)
        saved = sum(len(piece[0]) - 1 for piece in _PIECE.finditer(text) if not piece["code"])
        most = len(text) + 1
        yield PromptSize(most, min(most, round((most - saved) * _MARGIN)))
