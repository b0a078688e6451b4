"""Keeping keys out of what is stored and shown of a command."""

import os
import re

MASK = "***"

_SECRET_NAME = r"(?:key|token|secret|password|passwd|credentials?|auth)(?![a-z])"
_VALUE = r"""(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'|["']?(?P<bare>[^\s"';|&]+))"""
_KEYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_SECRET_NAME}(?:_\w+)?["']?(?:=|: *){_VALUE}""",
        rf"(?<!\S)--[\w-]*{_SECRET_NAME} +(?!-){_VALUE}",
        rf"(?:\bBearer|: *Basic) +{_VALUE}",
        r"://[^/\s:@]*:(?P<bare>[^/\s@]+)@",
        r"\b(?P<bare>(?:sk-|gh[opsu]_|github_pat_|hf_|AIza)[\w-]{16,})",
    )
]
_SHORTEST = 8  # a shorter value is too likely to be an ordinary word as well


def masked(text: str, command: str) -> str:
    """`text` without what looks like a key, and without the keys in `command` and our environment."""
    known = [value for name, value in os.environ.items() if re.search(_SECRET_NAME, name, re.IGNORECASE)]
    known += [_key(found) for pattern in _KEYS for found in pattern.finditer(command)]
    for key in sorted(known, key=len, reverse=True):
        if len(key) >= _SHORTEST and not key.startswith(("$", "/")):
            text = text.replace(key, MASK)
    for pattern in _KEYS:
        text = pattern.sub(_without_key, text)
    return text


def _key(found: re.Match[str]) -> str:
    return found[found.lastgroup or 0]


def _without_key(found: re.Match[str]) -> str:
    if _key(found).startswith("$"):  # the name of a variable
        return found[0]
    start, end = found.span(found.lastgroup or 0)
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]
