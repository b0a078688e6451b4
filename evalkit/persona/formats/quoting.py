"""Whether a text quotes a comment: a phrase of 8 or more words of the comment's own prose."""

import unicodedata
from collections.abc import Iterable, Iterator

import regex

PHRASE_WORDS = 8

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:['_][^\W_{_UNSPACED}]+)*")
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_FENCE = regex.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_CODE_OR_LINK = regex.compile(r"((?<!`)`++[^`]{1,500}+`++|https?://\S+)")


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("’", "'"))


def _passages(comment: str) -> Iterator[str]:
    """The stretches between code blocks, suggestions and quoted lines."""
    lines: list[str] = []
    fence = ""
    for line in comment.splitlines():
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) else fence
        elif mark or line.lstrip().startswith(">"):
            fence = mark[1] if mark else ""
            yield "\n".join(lines)
            lines = []
        else:
            lines.append(line)
    yield "\n".join(lines)


def prose_phrases(comment: str) -> set[str]:
    """Each shortest phrase that counts as a quotation. Inline code may lie within one, but adds nothing."""
    phrases = set()
    for passage in _passages(comment):
        tokens, weights = [], []
        for index, piece in enumerate(_CODE_OR_LINK.split(passage)):
            for word in words(piece):
                tokens.append(word)
                # In a script without spaces, a word is about two characters.
                weights.append(0 if index % 2 else 0.5 if _IS_UNSPACED.match(word) else 1)
        start, weight = 0, 0.0
        for end, added in enumerate(weights):
            weight += added
            while added and weight - weights[start] >= PHRASE_WORDS:
                weight -= weights[start]
                start += 1
            if added and weight >= PHRASE_WORDS:
                phrases.add(" ".join(tokens[start : end + 1]))
    return phrases


class Wording:
    """A text, ready to be searched for many phrases."""

    def __init__(self, text: str) -> None:
        tokens = words(text)
        self._vocabulary = set(tokens)
        self._joined = f" {' '.join(tokens)} "

    def found(self, phrases: Iterable[str]) -> set[str]:
        return {
            phrase
            for phrase in phrases
            if self._vocabulary.issuperset(phrase.split()) and f" {phrase} " in self._joined
        }
