"""Stand-ins for names. Each depends on the name alone, so it is the same in every file and run."""

import hashlib
import re
from functools import lru_cache
from itertools import count

_CONSONANTS, _VOWELS = "bdfgklmnprtvz", "aeiou"


def compact(name: str) -> str:
    """Return the name in lower case without separators, so that `acme-api` equals `AcmeApi`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _hash_bytes(name: str, size: int, attempt: int = 0) -> bytes:
    return hashlib.shake_256(f"{attempt} {name}".encode(errors="replace")).digest(size)


@lru_cache(maxsize=4096)
def _word(name: str) -> str:
    words = (
        "".join(_CONSONANTS[byte % 13] + _VOWELS[byte // 13 % 5] for byte in _hash_bytes(name, 3, attempt))
        for attempt in count()
    )
    return next(word for word in words if not name or name not in word)


def word_for(name: str) -> str:
    """Return a pronounceable word that is valid in an identifier, in the letter case of `name`."""
    word = _word(compact(name))
    if name.isupper():
        return word.upper()
    return word.capitalize() if name[:1].isupper() else word


def number_for(number: str) -> str:
    """Return another number with as many digits."""
    numbers = (
        "".join("123456789"[byte % 9] for byte in _hash_bytes(number, len(number), attempt))
        for attempt in count()
    )
    return next(other for other in numbers if other != number)


def hex_for(digits: str) -> str:
    """Return another key id or commit id, spaced in the same way."""
    fresh = iter(_hash_bytes(compact(digits), len(digits)).hex())
    other = re.sub(r"\w", lambda _: next(fresh), digits)
    return other if digits.islower() else other.upper()
