"""What a reader sees of a Markdown answer: its prose, lists and formulas, and the structure around them."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyromark

# A mark that starts a word is Markdown's, and shows that the signs around it were prices or brackets.
_NO_EMPHASIS = r"(?!\s[*_]++[^\s{]|\|\*)"
_NOT_FIRST = r"(?![*_]++[^{]|[\d.,]++[*_]++[\s.,:])"  # nor does a formula start with a mark, or as in *$5*


def _between(opener: str, closer: str) -> str:
    """Within a paragraph and outside code. It stops at the next opener, which keeps the search linear."""
    inside = rf"(?:(?!{opener}|{closer}|\n[ \t]*+\n){_NO_EMPHASIS}[^`])"
    return rf"{opener}{_NOT_FIRST}{inside}++{closer}"


_IN_DOLLARS = rf"(?:{_NO_EMPHASIS}(?:[^$`\n\\]|\\.))++"
_FORMULA = re.compile(
    "|".join(
        (
            _between(r"\\\(", r"\\\)"),
            _between(r"\\\[", r"\\\]"),
            _between(r"\\begin\{", r"\\end\{"),
            _between(r"\$\$", r"\$\$"),
            # Unlike those of prices, these signs are spaced alike on the inside and touch no word outside.
            rf"\$(?<![0-9A-Za-z\\]\$){_NOT_FIRST}"
            rf"(?:(?=\S){_IN_DOLLARS}(?<![\s(])|(?= ){_IN_DOLLARS}(?<= ))\$(?![0-9A-Za-z])",
        )
    )
)
_MARKS = re.compile(r"\\.|(?<!\S)[*_]++(?!\S)|([*_]+)")  # only the group can be emphasis
_BARE_SUBSCRIPT = re.compile(
    r"_(?:(?<=[^\W_]_)(?=[{(]|\\[a-zA-Z])"
    r"|(?<=[})\]|']_)(?=\{|\\[a-zA-Z])"
    r"|(?<=[})\]]_)(?=[(+]|[^\W_]{1,3}\b))"
)
_BARE_STAR = re.compile(r"\*(?:(?<=[^\W_]\^\*)|(?<=[})\]]\^\*)|(?<=\^\{\*))")
_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "*_"}


def with_plain_formulas(markdown: str) -> str:
    """With the `_` and `*` of formulas as entities, which the parser gives back as text."""
    if "$" in markdown or "\\" in markdown:
        markdown = _FORMULA.sub(lambda formula: _MARKS.sub(_plain, formula[0]), markdown)
    return _BARE_STAR.sub(_ENTITIES[ord("*")], _BARE_SUBSCRIPT.sub(_ENTITIES[ord("_")], markdown))


def _plain(marks: re.Match[str]) -> str:
    return marks[0].translate(_ENTITIES) if marks[1] else marks[0]


_BULLETS = "•◦▪▫‣⁃●○■□◆◇▸▹►・"
_DOTS = "·∙"  # bullets only before a space
_ANY_BULLET = re.compile(f"[{_BULLETS}{_DOTS}]")
_ITEM = re.compile(
    rf"([ \t>]*+)(?:[{_BULLETS}]|[{_DOTS}](?=\s))[\ufe0e\ufe0f]?+\s*+(?=[^{_BULLETS}{_DOTS}])",
)
_MARGIN = re.compile(r"[ \t]*+(?:(?:[-+*]|\d{1,9}[.)])[ \t])?")


@dataclass
class Piece:
    """What the parser takes for one top-level list."""

    start: int | None  # None for bullets
    section: int  # how many headings and rules stand above it
    touches: bool  # nothing stands between it and the piece before
    after_colon: bool
    items: int = 0


def with_markdown_bullets(markdown: str) -> str:
    """With `-` for each bullet character that starts a line."""
    if markdown.isascii() or not _ANY_BULLET.search(markdown):
        return markdown
    lines = markdown.split("\n")
    margin = 0  # where the text of the last other line starts
    outermost: int | None = None  # the least indent of the bullets since that line
    for at, line in enumerate(lines):
        if item := _ITEM.match(line):
            lead = item[1]
            if ">" not in lead:
                # Indented far beyond the line above, an item would be read as code or as more of that line.
                indent = len(lead.expandtabs(4))
                outermost = indent if outermost is None else min(outermost, indent)
                lead = " " * (min(outermost, margin) + 2 * (indent > outermost))
            lines[at] = f"{lead}- {line[item.end() :]}"
        elif line.strip() and (found := _MARGIN.match(line)):
            margin, outermost = len(found[0].expandtabs(4)), None
    return "\n".join(lines)


def count_lists(pieces: Iterable[Piece]) -> int:
    """A numbered list is one for as long as its numbers go on, with whatever stands under its items."""
    count = 0
    next_number: tuple[int, int] | None = None  # with its section
    between = 0  # bulleted lists since the last number, which are nested if the numbers go on
    takes_more = False  # whether a list that touches this one stands under its last item
    for piece in pieces:
        if piece.start is not None and (piece.start, piece.section) == next_number:
            count, between, takes_more = count - between, 0, True
            next_number = piece.start + piece.items, piece.section
        elif piece.touches and (takes_more or piece.after_colon):
            takes_more = True
        elif piece.start is None:
            count, between, takes_more = count + 1, between + 1, False
        else:
            count, between, takes_more = count + 1, 0, piece.items == 1
            next_number = piece.start + piece.items, piece.section
    return count


# Stands where inline code or a URL was, so that its neighbours still split into sentences and quotations.
HIDDEN = "\ufffc"

_MARKDOWN = pyromark.Markdown(
    options=pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)
_INLINE = frozenset({"Strong", "Emphasis", "Strikethrough", "Link", "Image"})
_IN_URL = r'[^\s<>()"“”—\u3000-\u303f\uff00-\uff65]'
_URL = re.compile(rf"(?a:\b)(?:https?://|ftp://|www\.)(?:{_IN_URL}|\({_IN_URL}*+\))+(?<![.,;:!?'’…\]])")
_UNSEEN_HTML = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|pre|code)\b.*?(?:</\1>|\Z)", re.S | re.I)
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")


@dataclass(frozen=True)
class Prose:
    blocks: list[str]  # paragraphs, headings, items and cells, each on one line; a code block is HIDDEN
    counts: Counter[str]  # by the parser's tag; of lists those a reader sees, of emphasis the unbroken runs


def read_prose(markdown: str) -> Prose:
    blocks: list[str] = []
    parts: list[str] = []
    counts: Counter[str] = Counter()
    depth: dict[str, int] = dict.fromkeys(("List", "Strong", "Emphasis", "Image", "CodeBlock"), 0)
    ended_at: dict[str, int] = {}  # where in this block the last run of each emphasis ended
    in_code = False
    pieces: list[Piece] = []
    section = 0
    list_ended_at = -1  # how many blocks there were when the last list ended

    event: Any
    for event in _MARKDOWN.events(with_plain_formulas(with_markdown_bullets(_composed(markdown)))):
        if isinstance(event, str):
            if event != "Rule":
                parts.append(" ")
                continue
            section, list_ended_at = section + (not depth["List"]), -1
            event = {"End": event}
        ((kind, value),) = event.items()
        if kind in ("Text", "Html"):
            if not (in_code or depth["Image"] or depth["CodeBlock"]):
                parts.append(value)
        elif kind == "Code":
            parts.append(HIDDEN)
        elif kind == "InlineHtml" and (tag := value.lower().strip("< />")) in ("br", "code"):
            in_code = tag == "code" and value[1] != "/"
            parts.append(" " if tag == "br" else HIDDEN)
        elif kind in ("Start", "End"):
            tag = value if isinstance(value, str) else next(iter(value))
            if parts and tag not in _INLINE:
                block = _seen("".join(parts), is_html=kind == "End" and tag == "HtmlBlock")
                if block:
                    blocks.append(block)
                counts["Paragraph"] += (
                    kind == "End" and tag == "Paragraph" and bool(block.strip(HIDDEN + " "))
                )
                parts, ended_at, in_code = [], {}, False
            if kind == "End":
                if tag in depth:
                    depth[tag] -= 1
                    if tag in _INLINE:
                        ended_at[tag] = len(parts)
                    elif tag == "List":
                        list_ended_at = len(blocks)
            elif tag == "Item":
                pieces[-1].items += depth["List"] == 1
            elif tag == "List":
                if not depth[tag]:
                    after_colon = bool(blocks) and blocks[-1].endswith((":", "："))
                    pieces.append(Piece(value[tag], section, list_ended_at == len(blocks), after_colon))
                depth[tag] += 1
            elif tag in depth:
                if not depth[tag] and ended_at.get(tag) != len(parts):
                    counts[tag] += 1
                depth[tag] += 1
                if tag == "CodeBlock":
                    blocks.append(HIDDEN)
            elif tag in ("Heading", "Table"):
                counts[tag] += 1
                section += tag == "Heading" and not depth["List"]
    counts["List"] = count_lists(pieces)
    return Prose(blocks, counts)


def _composed(text: str) -> str:
    """In NFC, with one kind of line end, and without the half surrogate pairs that the parser refuses."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not unicodedata.is_normalized("NFC", text):
        # In pieces: normalising takes quadratic time on a long run of accents.
        text = re.sub(r"\S{1,200}", lambda piece: unicodedata.normalize("NFC", piece[0]), text)
    return text.encode(errors="replace").decode()


def _seen(text: str, *, is_html: bool) -> str:
    if is_html:
        text = html.unescape(_TAG.sub(" ", _UNSEEN_HTML.sub(" ", text)))
    if "://" in text or "www." in text:
        text = _URL.sub(HIDDEN, text)
    return " ".join(text.split())
