"""Checks on the names that users give things, and the wording for a name that is unknown."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

MAX_NAME_CHARS = 200


def is_name(text: str) -> bool:
    """Return whether `text` can stand for a model, a judge or a question in a table."""
    return 0 < len(text) <= MAX_NAME_CHARS and text.isprintable()


def listed(names: Sequence[str], most: int = 5) -> str:
    """Return the first `most` names, joined by commas, and a count of the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:400] for name in names[:most]) + more


def nearest(word: str, valid: Collection[str]) -> str:
    """Return the advice for a `word` that is not in `valid`: the closest choice, or else a list of them."""
    by_lower = {choice.lower(): choice for choice in valid}
    if near := get_close_matches(word.lower()[:MAX_NAME_CHARS], by_lower, n=1):
        return f'Did you mean "{by_lower[near[0]]}"?'
    return f"Choose from: {listed(list(valid), 30)}."
