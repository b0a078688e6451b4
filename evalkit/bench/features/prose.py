"""What a reader sees of a Markdown answer: its prose, lists and formulas, and the structure around them."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyromark

# This replaces inline code and URLs, so that the text around them still splits into sentences and quotations.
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

# Bullet characters, which the parser does not know as list markers.
_BULLETS = "•◦▪▫‣⁃●○■□◆◇▸▹►・"
_DOTS = "·∙"  # bullets only before a space
_ANY_BULLET = re.compile(f"[{_BULLETS}{_DOTS}]")
_ITEM = re.compile(
    rf"([ \t>]*+)(?:[{_BULLETS}]|[{_DOTS}](?=\s))[\ufe0e\ufe0f]?+\s*+(?=[^{_BULLETS}{_DOTS}])",
)
_MARGIN = re.compile(r"[ \t]*+(?:(?:[-+*]|\d{1,9}[.)])[ \t])?")

# LaTeX formulas, whose `_` and `*` the parser would take for emphasis. A `_` or `*` that starts a word is
# Markdown's, and shows that the signs around it are prices or brackets and not a formula's delimiters.
_NO_EMPHASIS = r"(?!\s[*_]++[^\s{]|\|\*)"
_NOT_FIRST = r"(?![*_]++[^{]|[\d.,]++[*_]++[\s.,:])"  # no formula starts with a mark, or reads like *$5*


def _between(opener: str, closer: str) -> str:
    """Return a pattern for a formula between two delimiters, within one paragraph and outside code.

    It stops at the next opener, which keeps the search linear.
    """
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
            # Unlike prices, a formula's two $ are spaced alike on the inside and touch no word outside.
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


@dataclass(frozen=True)
class Prose:
    """The visible text of an answer, and counts of its Markdown structure."""

    blocks: list[str]  # paragraphs, headings, items and cells, each on one line; a code block is HIDDEN
    counts: Counter[
        str
    ]  # by the parser's tag. Lists count as a reader sees them, and emphasis by unbroken runs


@dataclass
class ParsedList:
    """A top-level list as the parser sees it. A reader may see several of these as one list."""

    start: int | None  # the first item's number, or None for bullets
    section: int  # how many headings and rules stand above it
    touches: bool  # nothing stands between it and the list before
    after_colon: bool
    items: int = 0


def read_prose(markdown: str) -> Prose:
    """Parse a Markdown answer into its blocks of visible text, and count its structure."""
    blocks: list[str] = []
    parts: list[str] = []
    counts: Counter[str] = Counter()
    depth: dict[str, int] = dict.fromkeys(("List", "Strong", "Emphasis", "Image", "CodeBlock"), 0)
    ended_at: dict[str, int] = {}  # where in this block the last run of each emphasis ended
    in_code = False
    parsed_lists: list[ParsedList] = []
    section = 0
    list_ended_at = -1  # how many blocks there were when the last list ended

    event: Any
    for event in _MARKDOWN.events(with_plain_formulas(with_markdown_bullets(_normalised(markdown)))):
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
                block = _visible_text("".join(parts), is_html=kind == "End" and tag == "HtmlBlock")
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
                parsed_lists[-1].items += depth["List"] == 1
            elif tag == "List":
                if not depth[tag]:
                    after_colon = bool(blocks) and blocks[-1].endswith((":", "："))
                    parsed_lists.append(
                        ParsedList(value[tag], section, list_ended_at == len(blocks), after_colon)
                    )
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
    counts["List"] = count_lists(parsed_lists)
    return Prose(blocks, counts)


def with_plain_formulas(markdown: str) -> str:
    """Return the Markdown with the `_` and `*` of formulas as entities, which the parser reads as text."""
    if "$" in markdown or "\\" in markdown:
        markdown = _FORMULA.sub(lambda formula: _MARKS.sub(_plain, formula[0]), markdown)
    return _BARE_STAR.sub(_ENTITIES[ord("*")], _BARE_SUBSCRIPT.sub(_ENTITIES[ord("_")], markdown))


def _plain(marks: re.Match[str]) -> str:
    return marks[0].translate(_ENTITIES) if marks[1] else marks[0]


def with_markdown_bullets(markdown: str) -> str:
    """Return the Markdown with `-` in place of each bullet character that starts a line."""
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


def count_lists(parsed_lists: Iterable[ParsedList]) -> int:
    """Count the lists that a reader sees.

    A numbered list is one list for as long as its numbers go on, whatever stands under its items.
    """
    count = 0
    next_number: tuple[int, int] | None = None  # with its section
    between = 0  # bulleted lists since the last number, which are nested if the numbers go on
    takes_more = False  # whether a list that touches this one stands under its last item
    for parsed in parsed_lists:
        if parsed.start is not None and (parsed.start, parsed.section) == next_number:
            count, between, takes_more = count - between, 0, True
            next_number = parsed.start + parsed.items, parsed.section
        elif parsed.touches and (takes_more or parsed.after_colon):
            takes_more = True
        elif parsed.start is None:
            count, between, takes_more = count + 1, between + 1, False
        else:
            count, between, takes_more = count + 1, 0, parsed.items == 1
            next_number = parsed.start + parsed.items, parsed.section
    return count


def _normalised(text: str) -> str:
    """Return the text in NFC, with one kind of line end and no lone surrogates, which the parser refuses."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not unicodedata.is_normalized("NFC", text):
        # Normalise in short pieces, since it takes quadratic time on a long run of accents.
        text = re.sub(r"\S{1,200}", lambda piece: unicodedata.normalize("NFC", piece[0]), text)
    return text.encode(errors="replace").decode()


def _visible_text(text: str, *, is_html: bool) -> str:
    """Return a block's visible text on one line, with HIDDEN in place of each URL."""
    if is_html:
        text = html.unescape(_TAG.sub(" ", _UNSEEN_HTML.sub(" ", text)))
    if "://" in text or "www." in text:
        text = _URL.sub(HIDDEN, text)
    return " ".join(text.split())
