"""What a review bot wraps around its finding. Code is left as it is."""

import re
from bisect import bisect_right

import pyromark

_IMAGE = r"!\[[^\]\n]{0,200}+\]\([^)\s]{0,2000}+(?: \"[^\"\n]{0,200}+\")?\)"
_PIECE = re.compile(
    r"(?P<hidden><!--)|(?P<opens><details\b[^<>]*+>)|(?P<closes></details\s*+>)"
    rf"|\[{_IMAGE}\]\([^)\s]*+\)|{_IMAGE}"
    r"|</?(?:img|picture|source|a|sub|sup|p|div|br|hr)(?:\s[^<>]*+)?/?>|&nbsp;"
    r"|^\[//\]: .*+"
    # Labels such as `_⚠️ Potential issue_ | _🟠 Major_`, and requests for feedback.
    r"|^_[^\w\s\x00-\x7f][^_\n]{1,40}+_(?: \| _[^_\n]{1,40}+_)*+ *+$"
    r"|^\W{0,5}(?:Useful\? React with|Was this helpful\? React with|Copilot uses AI\.).*+",
    re.IGNORECASE | re.MULTILINE,
)


def without_boilerplate(body: str) -> str:
    """Without collapsed sections, hidden comments, badges and labels."""
    body = body.replace("\r\n", "\n")
    code = _code_bounds(body) if _PIECE.search(body) else []
    kept, position, copied, depth = [], 0, 0, 0
    while found := _PIECE.search(body, position):
        position = found.end()
        if bisect_right(code, found.start()) % 2:
            continue
        kept.append("" if depth else body[copied : found.start()])
        if found["hidden"]:
            position = end + 3 if (end := body.find("-->", position)) >= 0 else len(body)
        depth = max(0, depth + bool(found["opens"]) - bool(found["closes"]))
        copied = position
    kept.append("" if depth else body[copied:])
    return re.sub(r"\n(?:[ \t]*+\n){2,}+", "\n\n", "".join(kept)).strip()


def _code_bounds(body: str) -> list[int]:
    """Where each code span and fenced block starts, and where it ends."""
    # The parser counts bytes, so it gets one for each character.
    events = pyromark.events_with_range(body.encode("ascii", errors="replace").decode())
    return [
        bound
        for event, where in events
        if isinstance(event, dict) and ("Code" in event or "Fenced" in str(event.get("Start", ""))[:30])
        for bound in (where["start"], where["end"])
    ]
