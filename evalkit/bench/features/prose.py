"""What a reader sees of a Markdown answer: its blocks of prose, and the structure around them."""

import html
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pyromark

from evalkit.bench.features.formulas import with_plain_formulas
from evalkit.bench.features.lists import Piece, count_lists, with_markdown_bullets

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
