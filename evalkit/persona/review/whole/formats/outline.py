"""The outline of a written review or of a linter's lines: its titles, list items, paragraphs and code.

A Markdown parser would not do. Reviews use bold lines as titles, leave explanations unindented, and put one
finding on each line of a paragraph.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from evalkit.persona.records.findings import Changes
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.review.whole.formats.places import (
    LINE_WORD,
    LINES,
    Place,
    files_in,
    numbers_in,
    place_of,
    places_in,
    read_lines,
)

# A `line` opens with a place. A `lead` is a line that introduces a list, such as "Two things to fix:".
Kind = Literal["heading", "lead", "item", "line", "text", "code"]

BOLD_TITLE, _LEAD, _ITEM = 7, 8, 10  # ranks below Markdown's six levels of headings
_DEEPEST = 12  # levels of indentation that are told apart

MARKER = re.compile(r"[ \t]*+(?:(?P<hashes>#{1,6}) ++|(?P<bullet>[-*+•]|\d{1,3}[.)]) ++)?")
_FENCE = re.compile(r"[ \t]*+(`{3,}+(?!.*`)|~~~(?![~ ]*+$))")
_SEVERITY = r"p\d|critical|high|medium|low|major|minor|blocker|nit|bug|error|warning|info|[ew](?=:)"
_BEFORE_A_PLACE = re.compile(
    rf"""(?:[^\w"'{{\[]|\[[\w -]{{1,20}}\]|(?:{_SEVERITY})\b|\d{{1,3}}[.)])*+""", re.I
)
_BARE_LINE = re.compile(
    rf"(?:{LINE_WORD}(?P<lines>{LINES})\b|(?P<row>\d{{1,9}}):\d{{1,9}}:?(?=\ ))", re.VERBOSE
)
_FIELD = re.compile(
    r"""[ \t]*+(?:[-*+•]\ )?[^\w"'{]{0,8}+(?:
      (?P<file>file(?:\ ?name|\ path|s|\(s\))?|path|location|where) | (?P<line>lines?(?:\(s\)|\ numbers?)?)
    | (?P<label>severity|priority|confidence|type|category) | title|issue|problem|description|comment|body
    | message|details?|explanation|impact|why(?:\ it\ matters)?|evidence|(?:suggested\ |to\ )?fix|suggestion
    | recommendation
    )\**+:\**+\ *+(?P<value>.*)""",
    re.IGNORECASE | re.VERBOSE,
)
_BOLD = re.compile(r"(?:\d{1,3}[.)] )?[^\w\s*]{0,3} ?\*\*[^*]++\*\*")
_NUMBERED = re.compile(r"\W{0,4}(?:finding|issue|bug|problem) #?\d{1,3}\b", re.IGNORECASE)
_CARET = re.compile(r"[ \t|]*+[~^]++[ \t]*+$")
# Rules, quoted code, and what linters say besides their findings.
_CHATTER = re.compile(
    r"""[ \t]*+(?:[-=_*─━═]{3,}+\ *+$ | \d*+\ *+[|│┆] | </?details[^>]*+>\ *+$ | [~^]++\ *+$
      | \*{13}\ Module\  | Found\ \d+\ errors? | \[\*\]\ \d+\ fixable | Your\ code\ has\ been\ rated
      | (?:✖\ )?\d+\ (?:issues?|problems?|errors?|warnings?|files?\ inspected)(?:[:,.]|\ \(|\ generated)
      | \*\ [\w-]+:\ \d+$ | (?:In\ file\ included\ )?from\ \S+:\d+[,:]$
      | \S+:\ In\ (?:member\ )?function\ ['‘]
      | \S+\.py:\d+:\ [A-Z]\w+Warning:\ )""",
    re.VERBOSE,
)
_LINTER_MESSAGE = re.compile(r":? *+(?:(?:fatal )?error|warning|note):|:? *+\[?[A-Z]{1,4}\d{3,4}\b")
_JSON = '{"', "[{"
_SENTENCE_END = re.compile(r"[.!?][*`)\"]*+\s*+$")


@dataclass
class Block:
    """A part of the outline. `lines[start:end]` is its own text, and its children follow that."""

    kind: Kind
    start: int
    end: int
    rank: int = 0  # a block holds those of a higher rank that follow it
    indent: int = 0
    is_linters: bool = False
    has_fields: bool = False  # it says where it is on a line of its own, such as `File: a.py`
    children: list["Block"] = field(default_factory=list)

    @property
    def last(self) -> int:
        """The index past its last line, with its children."""
        return self.children[-1].last if self.children else self.end


class Outline:
    """A text as a tree of blocks under `root`, with the places that its lines name."""

    def __init__(self, text: str, changes: Changes) -> None:
        self.lines, self._changes = text.split("\n"), changes
        # Each of these is asked about a line many times.
        self.places, self.opening, self.field = cache(self._places), cache(self._opening), cache(self._field)
        self.root = Block("heading", 0, 0)
        self._nest(self._blocks())

    def _places(self, at: int) -> list[Place]:
        """Return the files with a line that line `at` names."""
        return list(places_in(self.lines[at], self._changes))

    def _opening(self, at: int) -> Place | None:
        """Return the place that a line opens with, after any bullet or severity. It may lack its file."""
        line = self.lines[at]
        start = found.end() if (found := _BEFORE_A_PLACE.match(line, 0, 200)) else 0
        if (places := self.places(at)) and places[0].start <= start:
            return places[0]
        if places and re.fullmatch(r"(?:In|At|On) [*`]*", line[start : places[0].start]):
            return places[0] if self._changes.has(places[0].path or "") else None
        if bare := _BARE_LINE.match(line, start):
            return Place(None, numbers_in(bare["lines"] or bare["row"]), start, bare.end(), bool(bare["row"]))
        return None

    def file_alone(self, at: int) -> str | None:
        """Return the file of a line that holds nothing else, such as `## File: a.py`."""
        line = self.lines[at]
        file = next(files_in(line, self._changes), None) if len(line) < 600 else None
        rest = line[: file.start] + line[file.end :] if file else ""
        return file.path if file and re.fullmatch(r"[\W\d]*+(?:(?:file|in)\W*+)?", rest, re.I) else None

    def remark_on_file(self, at: int) -> str | None:
        """Return the rest of a line that opens with a file of the diff, such as `a.py: no test`."""
        line = self.lines[at]
        found = re.match(r"\W*+([^\s:*`]{1,500}+)[*`]*+(?::| [-–—]) ", line)
        return line[found.end() :] if found and self._changes.has(found[1]) else None

    def _field(self, at: int) -> Place | None:
        """Return what a line gives that is only there to say where, such as `File: a.py` or `Line: 3`."""
        line = self.lines[at]
        if (found := _FIELD.match(line)) and found["line"] and re.match(r"\W*+L?\d", found["value"]):
            return Place(None, read_lines(found["value"].lstrip("*")))
        if found and found["file"]:
            whole = place_of(found["value"].strip("*` "), self._changes)
            named = [*self.places(at), *files_in(found["value"], self._changes)]
            return whole if self._changes.has(whole.path or "") else next(iter(named), None)
        place = self.opening(at)
        return place if place and not re.search(r"\w", line[place.end :]) else None

    def is_label(self, at: int) -> bool:
        """Return whether a line only places or sorts a finding, as `Line: 3` and `Severity: high` do."""
        found, place = _FIELD.match(self.lines[at]), self.field(at)
        if found and place:
            rest = found["value"].replace(place.path or "", "")
            return set(re.findall(r"[^\W\d]{2,}", rest.lower())) <= {"line", "lines", "to", "and"}
        return bool(place or (found and found["label"] and len(found["value"].split()) < 3))

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        at, has_no_end = 0, set[str]()
        while at < len(self.lines):
            end = None
            if (fence := _FENCE.match(self.lines[at])) and fence[1] not in has_no_end:
                ends = (end for end in range(at + 1, len(self.lines)) if self._closes(end, fence[1]))
                if (end := next(ends, None)) is None:
                    has_no_end.add(fence[1])  # so that it hides nothing
            if end:
                blocks.append(Block("code", at, end + 1, indent=_indent(self.lines[at])))
            elif self._is_chatter(at):
                self.lines[at] = ""
            elif self.lines[at].strip():
                self._add(at, blocks)
            at = (end or at) + 1
        return blocks

    def _closes(self, at: int, fence: str) -> bool:
        line = self.lines[at].strip()
        return line.startswith(fence) and not line.strip(fence[0])

    def _is_chatter(self, at: int) -> bool:
        is_marked_code = (
            at + 1 < len(self.lines) and _CARET.match(self.lines[at + 1]) and not self.opening(at)
        )
        return bool(is_marked_code or _CHATTER.match(self.lines[at]))

    def _add(self, at: int, blocks: list[Block]) -> None:
        """Add a line as a block, or to the block above it."""
        new = self._begun_at(at)
        above = blocks[-1] if blocks and blocks[-1].end == at else None
        if above and above.kind in ("item", "line", "text") and self._continues(above, new):
            above.end, above.has_fields = at + 1, above.has_fields or new.has_fields
        else:
            blocks.append(new)

    def _continues(self, above: Block, new: Block) -> bool:
        if new.kind not in ("text", "line"):
            return False
        if not new.indent and (self.lines[new.start].startswith(_JSON) or self.remark_on_file(new.start)):
            return False
        if new.has_fields and (place := self.field(new.start)):
            earlier = filter(None, map(self.field, range(above.start, new.start)))
            if place.path and (above.kind == "line" or any(field.path for field in earlier)):
                return above.kind == "item" and new.indent > above.indent
            return True
        first, label = (_FIELD.match(self.lines[block.start]) for block in (above, new))
        if first and label and first[0][: first.start("value")] == label[0][: label.start("value")]:
            return False  # the next of a row of findings that are written as fields
        return new.kind == "text"

    def _begun_at(self, at: int) -> Block:
        """Return the block that a line would be by itself."""
        line, opening = self.lines[at], self.opening(at)
        block = Block("text", at, at + 1, indent=_indent(line))
        marker = MARKER.match(line)
        assert marker
        is_field = _FIELD.match(line) and not (self.places(at) and not self.field(at))
        bold = _BOLD.match(line)
        if marker["hashes"]:
            block.kind, block.rank = "heading", len(marker["hashes"])
        elif not opening and self._introduces(at, is_field=bool(is_field), is_item=bool(marker["bullet"])):
            block.kind, block.rank = "lead", _LEAD
        elif is_field and not (marker["bullet"] or "")[:1].isdigit():
            block.has_fields = bool(self.field(at))
        elif marker["bullet"]:
            block.kind, block.rank = "item", _ITEM + block.indent
        elif (bold and not line[bold.end() :].strip()) or _NUMBERED.match(line):
            block.kind, block.rank = "heading", BOLD_TITLE
        elif opening:
            block.kind, block.has_fields = "line", bool(self.field(at))
            block.is_linters = not block.has_fields and bool(
                opening.has_column or _LINTER_MESSAGE.match(line, opening.end)
            )
        elif self.places(at) and (bold or self._ends_with_a_place(at)):
            block.kind = "line"
        return block

    def _introduces(self, at: int, *, is_field: bool, is_item: bool) -> bool:
        """Return whether a line is the title of the items or lines below it."""
        line = self.lines[at]
        if is_item or len(line) > 200 or self.places(at):
            return False
        below = next((n for n in range(at + 1, min(at + 4, len(self.lines))) if self.lines[n].strip()), None)
        if below is None or (_FIELD.match(self.lines[below]) and self.field(below)):
            return False
        marker = MARKER.match(self.lines[below])
        if not (self.opening(below) or (marker and marker["bullet"])):
            return False
        ends_in_colon = line.rstrip("* ").endswith(":") and not (is_field or _indent(line))
        return ends_in_colon or (not _indent(line) and bool(self.file_alone(at)))

    def _ends_with_a_place(self, at: int) -> bool:
        line, place = self.lines[at], self.places(at)[-1]
        is_set_off = re.search(r"(?:[-–—@] |[(\[])[*`]*+\Z", line[: place.start][-6:])
        return bool(is_set_off and not _indent(line) and not re.search(r"\w", line[place.end :]))

    def _nest(self, blocks: list[Block]) -> None:
        """Put each block under the one that it belongs to."""
        coming: list[Kind | None] = [None] * len(
            blocks
        )  # the kind of the next block that is no prose or code
        for index in range(len(blocks) - 2, -1, -1):
            kind = blocks[index + 1].kind
            coming[index] = coming[index + 1] if kind in ("text", "code") else kind
        opened = [self.root]
        for block, next_kind in zip(blocks, coming, strict=True):
            while len(opened) > 1 and not self._holds(opened[-1], block, next_kind):
                opened.pop()
            opened[-1].children.append(block)
            if block.kind not in ("text", "code") or block.has_fields:
                opened.append(block)

    def _holds(self, parent: Block, block: Block, next_kind: Kind | None) -> bool:
        if parent.kind == "heading":
            return block.kind != "heading" or block.rank > parent.rank
        if block.kind in ("heading", "lead"):
            return False
        if parent.kind == "lead":  # it ends with its list
            return not parent.children or block.kind == parent.children[0].kind or bool(block.indent)
        if parent.kind == "item" and block.indent > parent.indent:
            return True
        if parent.is_linters or block.indent < parent.indent:
            return False
        return self._explains(parent, block, next_kind)

    def _explains(self, finding: Block, block: Block, next_kind: Kind | None) -> bool:
        """Return whether a block that is not indented still belongs to the item or line above it."""
        head, own = self.lines[finding.start], range(finding.start, finding.end)
        is_placed = finding.has_fields or any(map(self.places, own)) or bool(self.opening(finding.start))
        names_a_place = block.kind != "code" and any(map(self.places, range(block.start, block.end)))
        if block.kind == "line" or block.has_fields:
            has_place = is_placed or any(map(self.places, range(finding.end, finding.last)))
            is_title = block.has_fields or ("**" in head and not finding.children)
            return finding.kind == "item" and is_title and not (has_place or block.is_linters)
        if block.kind == "item":
            is_numbered = self.lines[block.start].lstrip()[:1].isdigit()
            return finding.kind != "item" and not (is_numbered or self.opening(block.start) or names_a_place)
        if says_nothing("\n".join(self.lines[block.start : block.end])):
            return False
        if finding.has_fields or block.indent > finding.indent:
            return True
        if (names_a_place or self.remark_on_file(block.start)) and is_placed and "**" not in head:
            return False
        if finding.children:
            is_open = finding.children[0].indent == finding.indent
        else:
            is_open = finding.end - finding.start == 1 and not _SENTENCE_END.search(head)
        return is_open or next_kind == finding.kind or bool(_FIELD.match(self.lines[block.start]))


def _indent(line: str) -> int:
    """Return how deep a line is indented. One space is a slip."""
    return min(len(line[: len(line) - len(line.lstrip())].expandtabs(4)) // 2, _DEEPEST)
