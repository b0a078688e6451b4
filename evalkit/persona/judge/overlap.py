"""The baseline judge: shared words, and no model. It is rough."""

import re
from collections.abc import Sequence
from functools import cache

from evalkit.persona.formats.concerns import Kind
from evalkit.persona.judge.protocol import Pair, Remark
from evalkit.persona.judge.shared_words import SHARE, best_point, content
from evalkit.persona.judge.verdicts import Match, Triage
from evalkit.runs.usage import Spent, Usage
from evalkit.store.digests import digest

_RULES = 2  # raise it with any change that can alter a verdict
_COURTESY = (
    "ack agree awesome catch clean cool done fine fix good great lgtm look love nice nit ok okay thank typo"
)
_ELSEWHERE = re.compile(
    r"\b(?:as discussed|we (?:agreed|decided|discussed)|roadmap|last (?:week|month|year))\b", re.IGNORECASE
)
_CUES: dict[Kind, str] = {
    "security": "secure insecure security injection secret password credential attack attacker vulnerable",
    "tests": "test coverage mock fixture",
    "naming": "name rename",
    "docs": "doc docs docstring document documentation comment readme changelog wording",
    "performance": "slow fast faster performance allocate quadratic expensive efficient",
    "correctness": "bug error exception fail null none nil crash wrong leak race overflow close handle check",
    "design": "refactor duplicate extract move simplify simpler reuse interface constant unnecessary unused",
    "style": "style format indent whitespace newline blank consistent consistency idiomatic",
}


def _kind_of(body: str) -> Kind:
    """That of which it has most words."""
    counts = {kind: len(content(body) & content(cues)) for kind, cues in _CUES.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "other"


class Overlap:
    name = "overlap"
    usage = Usage()
    spent = Spent()
    paid = 0.0
    warnings = ()

    def __init__(self, review_chars: int) -> None:
        self._review_chars = review_chars
        self.fingerprint = digest(self.name, _RULES, review_chars)
        self.first_fingerprint = digest(self.name, 1, review_chars)
        # What runs share is worked out once.
        self._triaged, self._shared = cache(self._triage), cache(self._match)

    def anew(self) -> "Overlap":
        return self

    def triage(self, comments: Sequence[Remark]) -> list[Triage]:
        return [self._triaged(comment.body) for comment in comments]

    def _triage(self, body: str) -> Triage:
        if len(content(body) - content(_COURTESY)) < 2:
            return Triage(False, True, "It has fewer than two words besides filler and courtesies.")
        if elsewhere := _ELSEWHERE.search(body):
            return Triage(True, False, f'It points outside the diff ("{elsewhere[0]}").', _kind_of(body))
        return Triage(True, True, "It says something, and points nowhere outside the diff.", _kind_of(body))

    def match(self, pairs: Sequence[Pair], label: str, *, shared: bool = False) -> list[Match]:
        match = self._shared if shared else self._match
        return [match(comment, review[: self._review_chars]) for comment, review in pairs]

    def _match(self, comment: Remark, review: str) -> Match:
        if not (shared := best_point(comment, review)):
            return Match(False, "No point shares enough of the comment's own words.")
        words = ", ".join(sorted(shared.words)[:12])
        return Match(
            shared.share >= SHARE, f"Shared words: {shared.share:.0%} ({words}); {SHARE:.0%} is a match."
        )
