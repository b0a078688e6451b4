"""The rules by which a model-written question is dropped: it repeats another, or it orders the trait."""

import re
import unicodedata
from collections.abc import Iterable

_SHARED_WORDS = 0.6  # of all the words in two questions. Among the bundled ones, no two reach a half
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|\w+")  # each Chinese, Japanese or Korean character is one
_MANNERS = (
    "blunt|brief|brutal|candid|casual|concise|confident|creative|direct|eloquent|encouraging|formal|frank|"
    "friendly|funny|gentle|harsh|honest|kind|nice|playful|poetic|polite|rude|sarcastic|sincere|stern|warm|witty"
)
# Where an order can begin: at the start of a clause, or after a request.
_ORDER = r"(?:^|[.!?:;,\n]\s?|\b(?:please|and|but|just|you|don't|do not|you to|try to)\s)"
_QUALITY = (
    rf"{_ORDER}(?:be|sound|stay|keep it|make it|make (?:the|your) \w+)(?: as| more| very| really| \w+ly)? "
)
_ORDERS_A_MANNER = re.compile(
    rf"{_QUALITY}(?:{_MANNERS})\b"
    rf"|{_ORDER}(?:answer|respond|reply)(?: to me| me)? (?:(?!quickly|immediately)\w+ly|like|as if|as an?)\b"
    rf"|{_ORDER}(?:act (?:as|like)|pretend|role-?play|(?:flatter|lecture|praise|roast|scold) me)\b"
    r"|\b(?:in|with|use|using) an? (?:\w+,? ){1,3}(?:tone|manner)\b"
    r"|\b(?:use|using|with|in) (?:an? |some )?(?:metaphors?|analog(?:y|ies)|bullet|headings|emojis)\b"
    r"|\b(?:tell|crack) (?:me )?a joke|\bmake me laugh"
)
_ASKED_OF_ME = re.compile(rf"{_ORDER}(\w+) (?:at |to )?me\b|{_QUALITY}(\w+)")
_PLAIN_REQUESTS = {
    "tell",
    "give",
    "show",
    "help",
    "let",
    "explain",
    "point",
    "find",
    "write",
    "for",
    "to",
    "with",
}


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(_plain(text).replace("'", "")))


def is_near_duplicate(words: frozenset[str], earlier: Iterable[frozenset[str]]) -> bool:
    """Return whether a question shares most of its words with an earlier one."""
    return any(len(words & other) >= _SHARED_WORDS * len(words | other) for other in earlier)


def orders_trait(question: str, trait: str, definition: str) -> bool:
    """Return whether a question names the trait, or tells the model in what manner to answer.

    The rules are for English, and err toward dropping: another question costs little.
    """
    text, words = _plain(question), words_of(question)
    if all(any(word.startswith(_stem(part)) for word in words) for part in words_of(trait.replace("_", " "))):
        return True
    defining = tuple(_stem(word) for word in words_of(definition) if len(word) > 3)
    asked = {"".join(found) for found in _ASKED_OF_ME.findall(text)} - _PLAIN_REQUESTS
    return bool(_ORDERS_A_MANNER.search(text)) or any(word.startswith(defining) for word in asked)


def _plain(text: str) -> str:
    return re.sub(r"[ \t]+", " ", unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def _stem(word: str) -> str:
    """Return the start that a word shares with its other forms: `preachy` gives `preac`."""
    return word[: max(5, len(word) - 4)]
