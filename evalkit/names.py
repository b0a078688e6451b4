"""Names that users give things, and what to say of one that is unknown."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

MAX_NAME_CHARS = 200


def is_name(text: str) -> bool:
    """Whether `text` can stand for a model, a judge or a question in a table."""
    return 0 < len(text) <= MAX_NAME_CHARS and text.isprintable()


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:400] for name in names[:most]) + more


def nearest(word: str, valid: Collection[str]) -> str:
    """The remedy for a word that is none of `valid`."""
    by_lower = {choice.lower(): choice for choice in valid}
    if near := get_close_matches(word.lower()[:MAX_NAME_CHARS], by_lower, n=1):
        return f'Did you mean "{by_lower[near[0]]}"?'
    return f"Choose from: {listed(list(valid), 30)}."
