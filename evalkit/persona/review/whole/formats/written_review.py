"""Read the findings in text: a linter's lines, or a review with lists, headings, fields or tables."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from evalkit.persona.records.findings import Changes, Finding
from evalkit.persona.records.silence import says_nothing
from evalkit.persona.review.whole.formats.outline import BOLD_TITLE, MARKER, Block, Outline
from evalkit.persona.review.whole.formats.places import (
    LINE_MENTION,
    Place,
    Unreadable,
    files_in,
    finding_at,
    numbers_in,
)
from evalkit.persona.review.whole.formats.plain_text import TABLE_ROW, as_plain_text

# What a section holds, by its title: notes that are no findings, a recap, findings, or any of these.
Section = Literal["notes", "recap", "findings", "any"]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


# A title is of a kind if it has one of its words, and none that is not listed here. The first kind wins.
_TITLE_WORDS: dict[Section, set[str]] = {
    "notes": _words(
        "checked verified reviewed looked strengths positive positives praise good fine well correct changed "
        "walkthrough dismissed non no"
    ),
    "findings": _words(
        "finding findings issue issues problem problems bug bugs concern concerns suggestions nit nits "
        "nitpicks comments improvements critical major minor high medium low important blocking warnings "
        "errors fix"
    ),
    "recap": _words(
        "summary overview verdict conclusion overall assessment recommendation recommendations steps changes "
        "change questions assumptions residual"
    ),
    "any": _words(
        "review security performance correctness style maintainability testing tests details notes"
    ),
}
_ALL_TITLE_WORDS = _words(
    "a all also and are areas aspects at code detailed done few final following found full here i in is it "
    "key look looks main must next observations of one other potential pr priority s severity should some "
    "that the these things this three to two was we went what open risk risks"
).union(*_TITLE_WORDS.values())
_ASIDE = re.compile(r"(?:note|help): (?!.*\[[A-Z]+\d+\]$)")  # a compiler's remark on the finding before
_NO_FINDING = re.compile(r"\W*+(?:clean|(?:i \w+ )?no (?:issues|findings|problems|bugs)(?: \w+)?)\W*+", re.I)
# How linters say that they ran to their end and found nothing.
_CLEAN_RUN = re.compile(
    r"""^(?:0\ issues\. | Your\ code\ has\ been\ rated\ at\ 10\.00/10.* | 0\ errors,\ 0\ warnings,\ 0\ \w+\ *
      | \d+\ files?\ inspected,\ no\ offenses\ detected | Found\ 0\ errors\..* | All\ checks\ passed!
      | Success:\ no\ issues\ found\ in\ \d+\ source\ files? | No\ issues\ found\.\ Code\ looks\ clean.*
      | \tNo\ issues\ identified\.(?=(?:\n.*){1,30}\nFiles\ skipped\ \(0\)))$""",
    re.MULTILINE | re.VERBOSE,
)


class Written(NamedTuple):
    """The findings in a text."""

    findings: list[Finding]
    by_linter: list[Finding]  # those of them that stand on a linter's lines
    is_clean: bool  # the text says that there is none


class _Found(NamedTuple):
    block: Block
    place: Place
    body: str
    is_recap: bool  # it counts only if no other finding is at its place


@dataclass(frozen=True)
class _Scope:
    """What the titles above a block say of it."""

    section: Section = "any"
    file: str | None = None
    title: str = ""  # the start of each finding's text, where one concern is raised at several places


def findings_in_text(text: str, changes: Changes, clean: Collection[str]) -> Written:
    """Return the findings in a text. Raise Unreadable if it may have one that cannot be read."""
    plain = as_plain_text(text)
    reader = _Reader(plain, changes, clean)
    if not reader.found and "```" in plain:  # the findings themselves may stand in a fence
        reader = _Reader(re.sub(r"(?m)^```.*", "", plain), changes, clean)
    reader.require_nothing_lost()
    findings = [(finding_at(found.place, found.body), found.block.is_linters) for found in reader.found]
    has_failed = re.search(r"(?im)^(?:\S+ )?(?:level=)?(?:error|fatal)\b", text)
    is_clean = reader.says_nothing() or bool(_CLEAN_RUN.search(text) and not has_failed)
    by_linter = [finding for finding, is_linters in findings if is_linters]
    return Written([finding for finding, _ in findings], by_linter, is_clean and not findings)


class _Reader:
    """A walk through one outline. It sorts each block into findings, notes, or text that is left over."""

    def __init__(self, text: str, changes: Changes, clean: Collection[str]) -> None:
        self._outline, self._changes, self._clean = Outline(text, changes), changes, clean
        self._lines = self._outline.lines
        top = [block for block in self._outline.root.children if block.rank == 1]
        self._document_title = top[0] if len(top) == 1 else None
        self._left_over: list[Block] = []
        self._verdicts: list[Block] = []  # the blocks that say that there is nothing to raise
        found = self._in_children(self._outline.root, _Scope())
        taken = {self._spot(item.place) for item in found if not item.is_recap}
        self.found = [item for item in found if not (item.is_recap and self._spot(item.place) in taken)]
        if not any(item.place.path for item in self.found):  # prose that merely has bullets
            self._left_over += [item.block for item in self.found]
            self.found = []

    def says_nothing(self) -> bool:
        return bool(self._verdicts) and not self._left_over

    def require_nothing_lost(self) -> None:
        """Refuse a text that names a line of the diff outside its findings, or contradicts itself."""
        taken = {
            self._spot(item.place._replace(lines=(line,))) for item in self.found for line in item.place.lines
        }
        for at in (at for block in self._left_over for at in range(block.start, block.end)):
            places = [place for place in self._outline.places(at) if self._changes.has(place.path or "")]
            bare = self._outline.opening(at)
            if any(self._spot(place) not in taken for place in places) or (
                self.found and bare and not bare.path
            ):
                raise Unreadable(
                    "it names a line outside any list item, heading or table row that can be read",
                    self._lines[at],
                )
        items = [item for item in self.found if item.block.kind == "item"]
        last = self._outline.root.children[-1:]
        if items and last[0] in self._verdicts and _NO_FINDING.fullmatch(self._lines[last[0].start]):
            raise Unreadable(
                "it lists lines, and then says that it found nothing", self._lines[last[0].start]
            )

    def _spot(self, place: Place) -> tuple[str, int]:
        return self._changes.named(place.path or ""), min(place.lines, default=0)

    def _in_children(self, parent: Block, scope: _Scope) -> list[_Found]:
        read = [(child, self._in_block(child, scope)) for child in parent.children]
        # The ranks of the items and headings that are one finding each.
        ranks = {child.rank for child, found in read if found and found[0].block is child and child.rank}
        beside_a_finding = _in_lists_with_findings(read)
        findings: list[_Found] = []
        for index, (child, found) in enumerate(read):
            if found is None:
                continue
            is_peer = index in beside_a_finding or (child.kind == "heading" and child.rank in ranks)
            findings += found or self._without_line(child, scope, is_peer=is_peer)
        return findings

    def _in_block(self, block: Block, scope: _Scope) -> list[_Found] | None:
        """Return a block's findings that have a line. None means that it has nothing more to read."""
        if block.kind == "code":
            return []
        if place := self._own_place(block, scope):
            return self._at_place(block, place, scope)
        if block.kind in ("text", "line"):
            return []
        section, file = self._section(block), self._outline.file_alone(block.start)
        if section == "notes":
            return self._after_notes(block, scope) or None
        if section or file or block is self._document_title:
            kept = scope.section if block.kind != "heading" and section in (None, "any") else "any"
            inner = _Scope(kept if section in (None, "any") else section, file or scope.file)
            return self._in_children(block, inner) or None
        if place := self._place_below(block, scope):
            return self._one(block, place, scope) or None
        if not any(self._has_place(child, scope) for child in _descendants(block)):
            return []
        return self._in_children(block, self._under(block, scope)) or None

    def _at_place(self, block: Block, place: Place, scope: _Scope) -> list[_Found] | None:
        """Return a block with a place as one finding. A heading or item in it with a place is another."""
        if block.kind == "heading":
            apart = [child for child in block.children if child.rank < BOLD_TITLE and child.kind == "heading"]
            apart = [child for child in apart if self._own_place(child, scope)]
        else:
            items = [child for child in block.children if child.kind == "item"]
            apart = [child for child in items if self._outline.opening(child.start)]
        inner = replace(scope, file=place.path)
        others = [found for child in apart for found in self._in_block(child, inner) or ()]
        return self._one(block, place, scope, apart) + others or None

    def _after_notes(self, notes: Block, scope: _Scope) -> list[_Found]:
        """Return the findings under the titles that follow notes, and that only seem to be part of them."""
        titles = [
            child
            for child in notes.children
            if child.kind in ("heading", "lead")
            and (notes.rank == 1 or self._section(child) or self._outline.file_alone(child.start))
        ]
        return self._in_children(replace(notes, children=titles), scope)

    def _under(self, title: Block, scope: _Scope) -> _Scope:
        """Return the scope under a title that may state the concern of all the places below it."""
        if title.kind == "lead":
            words = _words(self._lines[title.start])
            return replace(scope, section="findings") if words & _TITLE_WORDS["findings"] else scope
        prose = [
            child for child in title.children if child.kind == "text" and not self._has_place(child, scope)
        ]
        text = self._text(replace(title, children=prose), None)
        return replace(
            scope, title=f"{text}\n\n", section="any" if title.kind == "heading" else scope.section
        )

    def _own_place(self, block: Block, scope: _Scope) -> Place | None:
        """Return the place that a block gives for itself, apart from its children."""
        own = range(block.start, block.end)
        place = self._outline.opening(block.start) if block.kind != "text" else None
        if not place and block.has_fields:
            place = self._in_fields(own)
        if not place and (block.kind != "text" or scope.section == "findings"):
            place = self._mentioned(own, scope)
        if place and not place.path:
            return place._replace(path=scope.file) if scope.file else None
        return place

    def _in_fields(self, lines: Collection[int]) -> Place | None:
        fields = [field for at in lines if (field := self._outline.field(at))]
        path = next((field.path for field in fields if field.path), None)
        return Place(path, next((field.lines for field in fields if field.lines), ())) if fields else None

    def _mentioned(self, lines: Collection[int], scope: _Scope) -> Place | None:
        """Return the first place in some lines, best one in the diff. Its file and line may stand apart."""
        if places := [place for at in lines for place in self._outline.places(at)]:
            return max(places, key=lambda place: self._changes.has(place.path or ""))
        line = next(filter(None, (LINE_MENTION.search(self._lines[at]) for at in lines)), None)
        file = line and (self._changed_file(lines) or scope.file)
        return Place(file, numbers_in(line["lines"])) if line and file else None

    def _changed_file(self, lines: Collection[int]) -> str | None:
        paths = (file.path for at in lines for file in files_in(self._lines[at], self._changes))
        return next((path for path in paths if path and self._changes.has(path)), None)

    def _has_place(self, block: Block, scope: _Scope) -> bool:
        own = range(block.start, block.end)
        is_named = block.has_fields or self._outline.opening(block.start) or self._mentioned(own, scope)
        return block.kind != "code" and bool(is_named)

    def _place_below(self, title: Block, scope: _Scope) -> Place | None:
        """Return the place of a title that is one finding with all that stands under it, if it is."""
        below = [block for block in _descendants(title) if self._has_place(block, scope)]
        if not below or any(block.is_linters for block in below):
            return None
        fields = [block for block in below if block.has_fields or self._outline.field(block.start)]
        if any(block.kind == "heading" for block in below) or any(
            child.kind == "heading" and child.rank < BOLD_TITLE and child.start < below[0].start
            for child in title.children
        ):
            return None
        if fields and (title.kind != "lead" or not any(self._text(block, None) for block in fields)):
            lines = [at for block in fields for at in range(block.start, block.end)]
            with_text = [block for block in fields if self._text(replace(block, children=[]), None)]
            place = self._in_fields(lines) if len(with_text) < 2 else None
            return place and place._replace(path=place.path or scope.file)
        listed = [block for block in below if block.kind != "text"]
        is_specific = title.kind == "item" or title.rank > 2 or re.search(r"\d", self._lines[title.start])
        if title.kind == "lead" or len(listed) > 1 or (len(below) > 1 and not is_specific):
            return None
        if listed and listed[0] is below[0] and listed[0].kind == "item":
            return None
        return self._own_place(below[0], replace(scope, section="findings"))

    def _without_line(self, block: Block, scope: _Scope, *, is_peer: bool) -> list[_Found]:
        """Return a block that names no line as a finding, if its position says that it is one."""
        own = range(block.start, block.last)
        if block.kind != "code" and says_nothing(self._text(block, None), self._clean):
            self._verdicts.append(block)
            return []
        if scope.section == "recap":
            return []
        remark = self._outline.remark_on_file(block.start)
        is_listed = block.kind in ("item", "heading") and (scope.section == "findings" or scope.file)
        is_about_file = block.kind == "text" and (remark or scope.file)
        is_passed = remark and says_nothing(remark)
        if (is_peer or is_listed or is_about_file) and not is_passed and not self._is_empty_section(block):
            return self._one(block, Place(scope.file or self._changed_file(own)), scope)
        if block.kind in ("heading", "lead"):
            return self._in_children(block, scope if block.kind == "heading" else self._under(block, scope))
        self._left_over += [] if is_passed else [block, *_descendants(block)]
        return []

    def _is_empty_section(self, block: Block) -> bool:
        below = "\n".join(self._lines[block.end : block.last])
        return block.kind == "heading" and bool(below.strip()) and says_nothing(below, self._clean)

    def _one(self, block: Block, place: Place, scope: _Scope, apart: Collection[Block] = ()) -> list[_Found]:
        """Return a block as one finding, unless it says that the place is fine or is a compiler's aside."""
        left_out = set(map(id, apart))
        body = self._text(
            replace(block, children=[child for child in block.children if id(child) not in left_out]), place
        )
        if says_nothing(body, self._clean):
            self._verdicts.append(block)
            return []
        if (block.kind == "line" and _ASIDE.match(body)) or (apart and not body):
            return []
        is_recap = scope.section == "recap" or self._lines[block.start].startswith(TABLE_ROW)
        return [_Found(block, place, body if block.is_linters else scope.title + body, is_recap)]

    def _text(self, block: Block, place: Place | None) -> str:
        """Return the text of a block and its children, without its bullet, its labels and its place."""
        parts, end = [], block.start
        for part in (block, *_descendants(block)):
            parts += [""] if part.start > end else []
            end = part.end
            for at in range(part.start, part.end):
                if part.kind == "code" or not self._outline.is_label(at):
                    parts.append(self._head(at, place) if at == block.start else self._lines[at])
                elif part is not block and self._outline.places(at) and self._outline.field(at) != place:
                    parts.append(self._lines[at] if part.kind == "item" else "")
        return re.sub(r"\n{3,}", "\n\n", "\n".join(parts)).strip()

    def _head(self, at: int, place: Place | None) -> str:
        line, marker = self._lines[at], MARKER.match(self._lines[at])
        start = marker.end() if marker else 0
        if place and (opening := self._outline.opening(at)):
            before, after = line[: opening.start], line[opening.end :]
            marks = "".join(mark for mark in ("`", "**") if before[start:].count(mark) % 2)
            after = re.sub(rf"\A[\s:,)\]{re.escape(marks)}]*+(?:[-–—] ++)?", "", after)
            return after.replace("**", "", 1) if "**" in marks and after.count("**") % 2 else after
        if place and place in self._outline.places(at) and not re.search(r"\w", line[place.end :]):
            return re.sub(r"(?:(?: [-–—@]| \(| \[|:) ?`?)\Z", "", line[start : place.start]).rstrip()
        return line[start:]

    def _section(self, title: Block) -> Section | None:
        """Return the kind of section that a title opens, or None if it says something of its own."""
        line = self._lines[title.start]
        if not title.children or len(line) > 1000:
            return None
        words = _words(line.partition(":")[0] if title.rank == 1 else line)
        if not words <= _ALL_TITLE_WORDS:
            return None
        if words & {"change", "changes"} and not words & _TITLE_WORDS["findings"]:
            return "notes" if title.kind == "heading" else "any"
        kinds = [kind for kind, own in _TITLE_WORDS.items() if words & own]
        if kinds[:2] == ["notes", "findings"] and ("blocking" in words or not words & {"no", "non"}):
            return "findings"  # such as "Non-blocking issues"
        return kinds[0] if kinds else None


def _descendants(block: Block) -> Iterator[Block]:
    for child in block.children:
        yield child
        yield from _descendants(child)


def _in_lists_with_findings(read: list[tuple[Block, list[_Found] | None]]) -> set[int]:
    """Return the positions of the items whose list has a finding."""
    lists: list[list[int]] = [[]]
    for index, (block, _) in enumerate(read):
        if block.kind == "item":
            lists[-1].append(index)
        else:
            lists.append([])
    return {index for items in lists if any(read[index][1] for index in items) for index in items}
