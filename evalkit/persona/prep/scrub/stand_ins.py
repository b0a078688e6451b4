"""What takes a name's place. It depends on the name alone, so it is the same in every file and run."""

import hashlib
import re
from functools import lru_cache
from itertools import count

_CONSONANTS, _VOWELS = "bdfgklmnprtvz", "aeiou"


def compact(name: str) -> str:
    """The same for `acme-api`, `ACME_API` and `AcmeApi`."""
    return re.sub(r"[\W_]", "", name.casefold())


def _noise(name: str, size: int, attempt: int = 0) -> bytes:
    return hashlib.shake_256(f"{attempt} {name}".encode(errors="replace")).digest(size)


@lru_cache(maxsize=4096)
def _word(name: str) -> str:
    words = (
        "".join(_CONSONANTS[byte % 13] + _VOWELS[byte // 13 % 5] for byte in _noise(name, 3, attempt))
        for attempt in count()
    )
    return next(word for word in words if not name or name not in word)


def word_for(name: str) -> str:
    """A word that can be spoken and is valid in an identifier, in the case of `name`."""
    word = _word(compact(name))
    if name.isupper():
        return word.upper()
    return word.capitalize() if name[:1].isupper() else word


def number_for(number: str) -> str:
    """Another number of as many digits."""
    numbers = (
        "".join("123456789"[byte % 9] for byte in _noise(number, len(number), attempt)) for attempt in count()
    )
    return next(other for other in numbers if other != number)


def hex_for(digits: str) -> str:
    """Another key id or commit id, spaced in the same way."""
    fresh = iter(_noise(compact(digits), len(digits)).hex())
    other = re.sub(r"\w", lambda _: next(fresh), digits)
    return other if digits.islower() else other.upper()
