"""Ordinary words, such as the repository `api`, are scrubbed only where they stand as a name."""

import re
from collections.abc import Collection

from evalkit.persona.prep.scrub.stand_ins import word_for

_WORDS = frozenset(
    """
    account accounts admin agent analytics android api apis app application apps assets auth backend base
    billing blog bot build cache chat checkout cli client cloud code common compiler components config
    console content core dashboard data database db demo deploy design desktop dev docs documentation driver
    editor engine events example examples extension firmware framework front frontend gateway home identity
    infra infrastructure internal ios kernel legacy lib library main manager media messaging metrics mobile
    model models monitoring mono monorepo network notifications ops order orders parser payment payments
    pipeline platform plugin plugins portal product project proxy public reports rest router runtime
    scheduler schema scripts sdk search server service services shared shop site source spec src storage
    store system team template templates test tests tool tools ui user users util utils web webapp website
    wiki worker www
    """.split()  # noqa: SIM905
)


def is_ordinary(name: str) -> bool:
    """Return whether the name consists only of words that any code may use."""
    return all(word in _WORDS for word in re.split("[-_. ]+", name.lower()))


def _spelt(names: Collection[str]) -> str:
    """Return a pattern that matches any of the names, with or without separators between their words."""
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    return "|".join("[-_. ]?".join(re.findall(r"[^\W_]+", name)) for name in longest_first)


class OrdinaryNames:
    """A replacer for ordinary words, in the places where they name the project.

    For `api`, those are `acme/api`, `AcmeApi`, `api#12`, `api.git` and "the api repository".
    """

    def __init__(self, owners: Collection[str], repos: Collection[str]) -> None:
        owners, repos = ([name for name in names if any(map(str.isalnum, name))] for names in (owners, repos))
        rare, plain = [owner for owner in owners if not is_ordinary(owner)], list(filter(is_ordinary, owners))
        # Every match holds one of these strings, or else a rare owner's name.
        self.signs = [f"{repo}{then}" for repo in filter(is_ordinary, repos) for then in ("#", "git", "repo")]
        self.signs += [owner + repo for owner in plain for repo in repos]
        forms = []
        if ordinary := _spelt(list(filter(is_ordinary, repos))):
            forms.append(rf"(?<![^\W_])({ordinary})(?=#\d|\.git\b| repo(?:sitory)?\b)")
            forms += [rf"(?:{_spelt(rare)})[-_./: ]{{0,2}}({ordinary})(?-i:(?![a-z]))"] if rare else []
        if plain and repos:
            forms.insert(0, rf"(?<![^\W_])({_spelt(plain)})/({_spelt(repos)})(?![^\W_])")
        self._found = re.compile("|".join(forms), re.IGNORECASE) if forms else None

    def replaced(self, line: str) -> str:
        """Return the line with a stand-in in each such place."""
        return self._found.sub(_with_stand_ins, line) if self._found else line


def _with_stand_ins(found: re.Match[str]) -> str:
    text, offset = found[0], found.start()
    for group in range(found.re.groups, 0, -1):
        if found[group] and is_ordinary(found[group]):
            text = (
                text[: found.start(group) - offset]
                + word_for(found[group])
                + text[found.end(group) - offset :]
            )
    return text
