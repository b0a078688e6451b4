"""Removing what a review bot wraps around its finding. Code is left as it is."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field

import pyromark

_IMAGE = r"!\[[^\]\n]{0,200}+\]\([^)\s]{0,2000}+(?: \"[^\"\n]{0,200}+\")?\)"
_PIECE = re.compile(
    r"(?P<hidden><!--)|(?P<opens><details\b[^<>]*+>)|(?P<closes></details\s*+>)"
    r"|(?P<summary></?summary\b[^<>]*+>)"
    rf"|\[{_IMAGE}\]\([^)\s]*+\)|{_IMAGE}"
    # In lower case only: List<A> is no link.
    r"|(?-i:</(?:picture|a|sub|sup|p|div|b|strong)>|<(?:img|source|a|p|div)\s[^<>]*+>"
    r"|<(?:picture|sub|sup|b|strong|br ?/?|hr ?/?)>)"
    r"|^<(?:p|div)>|&nbsp;|^\[//\]: .*+"
    # Labels such as `_⚠️ Potential issue_ | _🟠 Major_`, requests for feedback, and what became of it.
    r"|^_[^\w\s\x00-\x7f][^_\n]{1,40}+_(?: \| _[^_\n]{1,40}+_)*+ *+$"
    r"|^\*\*(?:\w++ severity|severity: \w++)\*\* *+$|\A\[nit(?:pick)?\]"
    r"|^\W{0,5}(?:Useful\? React with|Was this helpful\? React with"
    r"|Copilot uses AI\.|Addressed in commit).*+",
    re.IGNORECASE | re.MULTILINE,
)


_OPEN = re.compile(
    r"""<details(?:\s++(?!open\b)[\w-]++(?:=(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?)*+\s++open\b""", re.I
)
# The titles of the sections that bots fold away. Such a title is no part of the finding.
_FOLDED_AWAY = re.compile(
    r"""\W*+(?:(?:ai|agent|fix|code|committable|detailed|extended|additional|more|related)\ ){0,2}
    (?: prompts?(?:\ (?:for|to)\ .*)? | (?:suggested|proposed|recommended)\ .* | analysis(?:\ chain)?
      | suggestions? | details | tools | fix(?:es)? | patch | diff | learnings\ \w++ | references | sources?
      | info(?:rmation)? | context | reasoning | explanation | examples? | locations? | tips | feedback
      | instructions? | scripts?\ executed | (?:click|show|view|expand|see|about|learn|apply)\ .* | more |
    )(?:\ \(\d++\))?\W*+""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass
class _Section:
    """A <details> element whose end has not been met yet."""

    tag: tuple[int, int]
    is_open: bool
    title_tags: list[tuple[int, int]] = field(default_factory=list)  # <summary> and </summary>

    def cuts(self, body: str, end: tuple[int, int]) -> list[tuple[int, int]]:
        """Return what to cut of it. GitHub shows its title, and the rest only if it is open."""
        start, stop = self.tag[0], end[1]
        if len(self.title_tags) < 2:
            return [self.tag, end] if self.is_open else [(start, stop)]
        opens, closes = self.title_tags[:2]
        title = re.sub(r"<[^<>]*+>", "", body[opens[1] : closes[0]][:1000]).strip()
        has_title = not _FOLDED_AWAY.fullmatch(title)
        before = [(start, opens[1]), closes] if has_title else [(start, closes[1])]
        return [*before, end if self.is_open else (closes[1], stop)]


def without_boilerplate(body: str) -> str:
    """Return the body without what collapsed sections hide, hidden comments, badges and labels.

    A section or a comment that is never closed stays.
    """
    body = body.replace("\r\n", "\n")
    code = _code_bounds(body) if _PIECE.search(body) else []
    cuts: list[tuple[int, int]] = []
    opened: list[_Section] = []
    position, last_hidden = 0, body.rfind("-->")
    while found := _PIECE.search(body, position):
        start, position = found.span()
        # Bots nest code fences without care, so one that never ends must not hide its section's end.
        block = bisect_right(code, start)
        if block % 2 and not (found["closes"] and opened and code[block] >= len(body.rstrip())):
            continue
        if found["opens"]:
            opened.append(_Section(found.span(), bool(_OPEN.match(found[0]))))
        elif found["summary"]:
            if opened:  # elsewhere it may be a C# comment that is being talked about
                opened[-1].title_tags.append(found.span())
        elif found["closes"]:
            cuts += opened.pop().cuts(body, found.span()) if opened else [found.span()]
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
