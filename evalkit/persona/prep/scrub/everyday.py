"""Telling everyday words, which any code may use, from the names that only one project or person has."""

import gzip
import re
from functools import cache
from importlib.resources import files

from evalkit.persona.records.stand_ins import compact

# Names that countless repositories have. Not even a capital letter makes one of them a project's name.
_ORDINARY = frozenset(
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


@cache
def _listed(name: str) -> frozenset[str]:
    """Return one of the lists that `scripts/everyday-words` makes."""
    content = (files(__package__) / "words" / f"{name}.txt.gz").read_bytes()
    return frozenset(gzip.decompress(content).decode().split())


def words_of(name: str) -> list[str]:
    """Return the words between a name's separators, in lower case."""
    return re.findall(r"[^\W_]+", name.lower())


def is_ordinary(name: str) -> bool:
    """Return whether the name consists only of words such as `api` and `web`."""
    return _ORDINARY.issuperset(words_of(name))


def is_of_code(name: str) -> bool:
    """Return whether each word of the name is known from keywords, builtins or a standard library."""
    return all(word in _ORDINARY or word in _listed("code") for word in words_of(name))


def is_everyday(name: str) -> bool:
    """Return whether the name, read as one word, is common in English or in code."""
    word = compact(name)
    is_short = len(word) < 3 and word.isascii()
    return is_short or is_ordinary(name) or word in _listed("english") or _comes_from_code(word)


def _comes_from_code(word: str) -> bool:
    """Return whether the word is known from code, or is made from such a verb, as `emitter` is."""
    doer = re.fullmatch(r"(.{4,})[eo]rs?", word)
    verbs = (doer[1], f"{doer[1]}e", re.sub(r"(.)\1$", r"\1", doer[1])) if doer else ()
    return not _listed("code").isdisjoint((word, *verbs))


def is_everyday_phrase(name: str) -> bool:
    """Return whether each word of the name is an everyday word, as in `event-emitter`."""
    return all(map(is_everyday, words_of(name)))
