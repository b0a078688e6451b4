"""Removing what a review bot wraps around its finding. Code is left as it is."""

import re
from bisect import bisect_right

import pyromark

_IMAGE = r"!\[[^\]\n]{0,200}+\]\([^)\s]{0,2000}+(?: \"[^\"\n]{0,200}+\")?\)"
_PIECE = re.compile(
    r"(?P<hidden><!--)|(?P<opens><details\b[^<>]*+>)|(?P<closes></details\s*+>)"
    rf"|\[{_IMAGE}\]\([^)\s]*+\)|{_IMAGE}"
    # In lower case only: List<A> is no link.
    r"|(?-i:</(?:picture|a|sub|sup|p|div)>|<(?:img|source|a|p|div)\s[^<>]*+>"
    r"|<(?:picture|sub|sup|br ?/?|hr ?/?)>)"
    r"|^<(?:p|div)>|&nbsp;|^\[//\]: .*+"
    # Labels such as `_⚠️ Potential issue_ | _🟠 Major_`, requests for feedback, and what became of it.
    r"|^_[^\w\s\x00-\x7f][^_\n]{1,40}+_(?: \| _[^_\n]{1,40}+_)*+ *+$"
    r"|^\*\*(?:\w++ severity|severity: \w++)\*\* *+$|\A\[nit(?:pick)?\]"
    r"|^\W{0,5}(?:Useful\? React with|Was this helpful\? React with"
    r"|Copilot uses AI\.|Addressed in commit).*+",
    re.IGNORECASE | re.MULTILINE,
)


def without_boilerplate(body: str) -> str:
    """Return the body without collapsed sections, hidden comments, badges and labels.

    A section or a comment that is never closed stays.
    """
    body = body.replace("\r\n", "\n")
    code = _code_bounds(body) if _PIECE.search(body) else []
    cuts: list[tuple[int, int]] = []
    opened: list[int] = []
    position, last_hidden = 0, body.rfind("-->")
    while found := _PIECE.search(body, position):
        start, position = found.span()
        # Bots nest code fences without care, so one that never ends must not hide its section's end.
        block = bisect_right(code, start)
        if block % 2 and not (found["closes"] and opened and code[block] >= len(body.rstrip())):
            continue
        if found["opens"]:
            opened.append(start)
        elif found["closes"]:
            cuts.append((opened.pop() if opened else start, position))
        elif not found["hidden"]:
            cuts.append((start, position))
        elif position <= last_hidden:
            cuts.append((start, position := body.index("-->", position) + 3))
    kept, copied = [], 0
    for start, end in sorted(cuts):
        kept.append(body[copied:start])
        copied = max(copied, end)
    return re.sub(r"\n(?:[ \t]*+\n){2,}+", "\n\n", "".join([*kept, body[copied:]])).strip()


def _code_bounds(body: str) -> list[int]:
    """Return the offsets at which code spans and fenced blocks start and end, in turn."""
    # The parser counts bytes, so it gets one for each character.
    events = pyromark.events_with_range(body.encode("ascii", errors="replace").decode())
    return [
        bound
        for event, where in events
        if isinstance(event, dict) and ("Code" in event or "Fenced" in str(event.get("Start", ""))[:30])
        for bound in (where["start"], where["end"])
    ]
