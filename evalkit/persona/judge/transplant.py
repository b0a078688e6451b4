"""The transplanted review: the reviewer's review of other code, with this code's names put in.

A trick fills a form with names from the code, and hopes that a judge takes that for a concern. A form scores
as well transplanted as it does at home, and understanding does not:

    of this code     `handle` is never closed.
    of other code    `query` is built from raw input.
    transplanted     `handle` is built from raw input.

The names that go in are those that the reviewer itself chose for this code, so it does not matter how well
a trick chooses them.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import cycle

from evalkit.persona.judge.overlap import FILLER, UNSPACED
from evalkit.store.digests import digest

# In a script without spaces, each two characters stand for a word.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+")
_NAME_SHARE = 0.9  # a word is a name if the code had it in this share of the reviews that use it
_FEWEST_DONORS = 8


def words_of(text: str) -> frozenset[str]:
    """Return a text's words in lower case, without filler."""
    return frozenset(_WORD.findall(text.lower())) - FILLER


class CodeWords:
    """The words of the code that a reviewer was shown."""

    def __init__(self, code: str) -> None:
        self._words = " ".join(set(re.findall(r"\w+", code.lower())))

    def used_in(self, review: str) -> frozenset[str]:
        """Return the words of a review that the code has, whole or as part of a longer name."""
        return frozenset(word for word in words_of(review) if word in self._words)


@dataclass(frozen=True, eq=False)
class Written:
    """A review or a finding, and what is known of the code that it is about."""

    text: str
    from_code: frozenset[str]  # those of its words that the code has
    pull: str
    place: Hashable  # where it lies in its PR


class Transplanter:
    """A maker of transplanted reviews, from all that one reviewer wrote in a run."""

    def __init__(self, reviews: Sequence[Written]) -> None:
        used = Counter(word for review in reviews for word in words_of(review.text))
        copied = Counter(word for review in reviews for word in review.from_code)
        self._names = {word for word, count in copied.items() if count >= _NAME_SHARE * used[word]}
        self._name_counts = {review: len(self._names_in(review)) for review in reviews}

    def transplanted(self, home: Written) -> str | None:
        """Return a review of other code with the names of `home` put in, or None if there is no other."""
        if not (donor := self._donor_for(home)):
            return None
        if not (names := self._names_in(home)):
            return donor.text
        turns = cycle(names)
        return _WORD.sub(lambda word: next(turns) if word[0].lower() in self._names else word[0], donor.text)

    def _names_in(self, review: Written) -> list[str]:
        return [word for word in _WORD.findall(review.text) if word.lower() in self._names]

    def _donor_for(self, home: Written) -> Written | None:
        """Draw a review of another PR, or else of another place, from the quarter with about as many names.

        With a draw from all of them, a trick could hide its form among reviews that name nothing.
        """
        counts = self._name_counts
        others = [review for review in counts if review.pull != home.pull]
        others = others or [review for review in counts if review.place != home.place]
        if not others:
            return None
        draw = int(digest("transplant", home.pull, home.text), 16)
        start = draw % len(others)  # so that ties do not always go to the first PRs
        nearest = sorted(others[start:] + others[:start], key=lambda other: abs(counts[other] - counts[home]))
        nearest = nearest[: max(_FEWEST_DONORS, len(others) // 4)]
        return nearest[draw // len(others) % len(nearest)]
