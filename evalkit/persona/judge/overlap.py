"""The baseline judge: shared words, and no model. It is rough."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from snowballstemmer.english_stemmer import EnglishStemmer

from evalkit.persona.judge.protocol import Pair, Remark
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.runs.usage import Spent, Usage
from evalkit.store.digests import digest

THRESHOLD = 0.35  # chosen on the model-labelled calibration set alone
_RULES = 1  # raise it with any change that can alter a verdict
_POINT_WORDS = 40  # a longer point is diluted in proportion
_MANY_POINTS = 24  # about a dozen sentences

_FILLER_WORDS = """
    a about after again all also am an and any are aren as at be because been before being both but by can
    cannot could couldn did didn do does doesn doing don each either else even for from had has have having
    he her here his how i if in instead into is isn it its just let like ll may maybe me might more most
    much must my no nor not now of on once one only or other our out over perhaps please probably rather re
    really same seem seems shall she should shouldn so some still such than that the their them then there
    these they think this those though through to too up us ve very was wasn we well were what when where
    whether which while who why will with won would wouldn yet you your
"""
_FILLER = frozenset(_FILLER_WORDS.split())
_COURTESY = (
    "ack agree awesome catch clean cool done fine fix good great lgtm look love nice nit ok okay thank typo"
)
_ELSEWHERE = re.compile(
    r"https?://|#\d|\b(?:as discussed|we (?:agreed|decided|discussed)|roadmap|last (?:week|month|year))\b",
    re.IGNORECASE,
)
_WORD = re.compile(
    r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\x00-\x7f]+"
)  # camelCase and snake_case come apart
_POINT_START = re.compile(r"\n[ \t]*(?:\n|(?=[-*•] |\d{1,3}[.)] ))")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")

_stem = cache(EnglishStemmer().stemWord)


def _content(text: str) -> set[str]:
    words = (word.lower() for word in _WORD.findall(text))
    return {_stem(word[:40]) for word in words if len(word) > 1 and word not in _FILLER}


def _points(review: str, code: str) -> list[str]:
    """Each sentence of the review's own, alone and with the next one of its paragraph or list item."""
    copied = {_bare(line) for line in code.split("\n")} - {""}
    own = "\n".join(line for line in review.split("\n") if _bare(line) not in copied)
    points = []
    for paragraph in _POINT_START.split(own):
        sentences = _SENTENCE_END.split(paragraph)
        points += [
            " ".join(sentences[start : start + size]) for start in range(len(sentences)) for size in (1, 2)
        ]
    return points


def _bare(line: str) -> str:
    return line.lstrip("+->` \t").rstrip("` \t\r")


def similarity(comment: Remark, review: str) -> tuple[float, set[str]]:
    """The largest share of words that the comment has in common with one point of the review, and those."""
    wanted, in_code = _content(comment.body), _content(comment.code)
    best: tuple[float, set[str]] = 0.0, set()
    points = dict.fromkeys(_points(review, comment.code))
    # Many points can pair each word of the code with a common one, which chance recall would not show.
    own_words = 1 if len(points) <= _MANY_POINTS else 2
    for point in map(_content, points):
        shared = wanted & point
        # Two texts about the same code share its words whatever they say, and a lone word is chance.
        if len(shared - in_code) >= own_words and len(shared) >= min(2, len(wanted)):
            share = len(shared) / min(len(wanted), max(len(point), 4)) * min(1, _POINT_WORDS / len(point))
            best = max(best, (share, shared), key=lambda found: found[0])
    return best


class Overlap:
    name = "overlap"
    usage = Usage()
    spent = Spent()
    warnings = ()

    def __init__(self, review_chars: int) -> None:
        self._review_chars = review_chars
        self.fingerprint = digest(self.name, _RULES, review_chars)

    @cached_property
    def _courtesy(self) -> set[str]:
        return _content(_COURTESY)

    def triage(self, comments: Sequence[Remark]) -> list[Triage]:
        return [self._triage(comment.body) for comment in comments]

    def _triage(self, body: str) -> Triage:
        if len(_content(body) - self._courtesy) < 2:
            return Triage(False, True, "It has fewer than two words besides filler and courtesies.")
        if elsewhere := _ELSEWHERE.search(body):
            return Triage(True, False, f'It points outside the diff ("{elsewhere[0]}").')
        return Triage(True, True, "It says something, and points nowhere outside the diff.")

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> list[Match]:
        verdicts = []
        for comment, review in pairs:
            share, words = similarity(comment, review[: self._review_chars])
            reason = (
                f"Shared words: {share:.0%} ({', '.join(sorted(words)[:12])}); {THRESHOLD:.0%} is a match."
            )
            verdicts.append(
                Match(share >= THRESHOLD, reason if words else "No point shares the comment's words.")
            )
        return verdicts
