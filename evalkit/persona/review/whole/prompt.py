"""What the reviewer of a whole diff is shown. A diff that is too large for one call is split into parts."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import TypeVar

from pydantic import JsonValue

from evalkit.models.model import Request
from evalkit.models.prompts import read_template
from evalkit.persona.records.diffs import (
    NUMBER_CHARS,
    DiffRow,
    as_hunk,
    file_heading,
    rows,
    split_hunks,
    with_numbers,
)
from evalkit.persona.records.findings import FindingLimits
from evalkit.persona.records.jobs import ReviewJob
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.framing import (
    Framing,
    intent_section,
    persona_section,
    repository_sentence,
    shared_start,
)
from evalkit.persona.review.whole.change_files import change_files

LEAST_ROOM = 500  # no part of a diff is made to fit fewer characters
CUT = " (… the rest of this line is left out)"
_HEADER_CHARS = 50
_ANSWER_TOKENS = 1024  # kept free in a context of known size
_PART = "\nThe pull request is too large to show at once. This is one part; the others are reviewed apart.\n"
_PLAIN = "A hunk's header gives the number of its first line in the new version, after the +."
_NUMBERED = "Each line of the new version starts with its number."


T = TypeVar("T")


def as_text(files: Iterable[FilePatch], *, numbered: bool = False) -> str:
    """Return these files' patches as one unified diff, or with the number before each line."""
    return "".join(
        file_heading(file.path)
        + (with_numbers(file.patch) if numbered else file.patch.removesuffix("\n"))
        + "\n"
        for file in files
    )


def size(files: Iterable[FilePatch], margin: int = 0) -> int:
    """Return at least the length of `as_text(files)`, with `margin` more characters on each line."""
    return sum(len(file_heading(file.path)) + _length(file.patch, margin) + 1 for file in files)


def _length(text: str, margin: int) -> int:
    return len(text) + margin * (text.count("\n") + 1)


def split(files: Sequence[FilePatch], room: int | None, margin: int = 0) -> list[Sequence[FilePatch]]:
    """Split a diff into parts of at most `room` characters, with `margin` more on each line.

    A file that is too large by itself is split between hunks, and such a hunk between lines.
    """
    if room is None:
        return [files]
    room = max(room, LEAST_ROOM)
    pieces = (
        piece
        for file in files
        for piece in ([file] if size([file], margin) <= room else _pieces(file, room, margin))
    )
    return list(_packed(pieces, lambda piece: size([piece], margin), room)) or [files]


def _pieces(file: FilePatch, room: int, margin: int) -> Iterator[FilePatch]:
    room = max(room - len(file_heading(file.path)), LEAST_ROOM // 2)
    hunks = (
        piece
        for hunk in split_hunks(file.patch)
        for piece in (
            [hunk]
            if _length(hunk, margin) < room
            else _stretches(hunk, room - _HEADER_CHARS - margin, margin)
        )
    )
    for packed in _packed(hunks, lambda hunk: _length(hunk, margin) + 1, room):
        yield FilePatch(path=file.path, patch="\n".join(packed))


def _stretches(hunk: str, room: int, margin: int) -> Iterator[str]:
    def fitted(row: DiffRow) -> DiffRow:
        most = room - margin
        return row if len(row.text) < most else row._replace(text=row.text[: most - len(CUT) - 1] + CUT)

    return map(as_hunk, _packed(map(fitted, rows(hunk)), lambda row: len(row.text) + margin + 1, room))


def _packed(items: Iterable[T], weight: Callable[[T], int], room: int) -> Iterator[list[T]]:
    """Yield the items in their order, in groups of as many as fit in `room`."""
    packed: list[T] = []
    left = room
    for item in items:
        if packed and weight(item) > left:
            yield packed
            packed, left = [], room
        packed.append(item)
        left -= weight(item)
    if packed:
        yield packed


def read_prompt(path: Path | None, *, with_intent: bool = False) -> Template:
    """Read the user's prompt for diffs, or the bundled one if `path` is None."""
    return read_template(
        path or Path(__file__).with_name("prompt.md"),
        needs=("persona", "diff", *(["intent"] if with_intent else [])),
        may_use=("part", "max_findings", "review_chars", "repository", "line_numbers"),
    )


def _schema(most: int) -> dict[str, JsonValue]:
    def record(**fields: JsonValue) -> dict[str, JsonValue]:
        return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}

    finding = record(
        path={"type": "string", "maxLength": 300},
        line={"type": "integer"},
        body={"type": "string", "maxLength": 600},
    )
    return record(findings={"type": "array", "items": finding, "maxItems": most})


@dataclass(frozen=True)
class DiffPrompter:
    """The maker of a job's requests, one for each diff or part of a diff."""

    job: ReviewJob
    limits: FindingLimits
    template: Template
    framing: Framing

    @property
    def is_numbered(self) -> bool:
        """Whether lines get their numbers. A command may parse the diff, so its stays plain."""
        return not self.job.model.is_command and "line_numbers" in self.template.get_identifiers()

    @property
    def margin(self) -> int:
        """The most characters that are added to each line of a diff."""
        return NUMBER_CHARS if self.is_numbered else 0

    def room(self, intent: str | None) -> int | None:
        """Return how many characters of a diff fit in one call, or None if there is no limit."""
        model = self.framing.model_chars(_ANSWER_TOKENS)
        frame = len(self._text("", self.framing.longest_persona, _PART, intent=intent))
        bounds = self.job.settings.context_chars, None if model is None else model - frame
        return min((bound for bound in bounds if bound is not None), default=None)

    def request(
        self,
        files: Sequence[FilePatch],
        *,
        with_persona: bool,
        is_part: bool,
        tree: str | None,
        intent: str | None = None,
    ) -> Request:
        """Return the request for a review of these files. `is_part` says that the diff has more."""
        persona, is_command = self.framing.persona_for(with_persona), self.job.model.is_command
        pull = json.dumps({"files": [file.model_dump() for file in files]})
        prompt = self._text(
            as_text(files, numbered=self.is_numbered), persona, _PART if is_part else "", tree, intent
        )
        return Request(
            prompt,
            shared=shared_start(prompt, self._text("\0", persona, "\0")) if persona else 0,
            firm=self.framing.sampling.max_tokens is not None,
            files={"pull.json": pull} | ({"persona.md": persona} if persona else {}),
            max_tokens=self.framing.sampling.max_tokens,
            schema=None if is_command else _schema(self.limits.max_findings),
            greedy=True,
            tree=tree,
            temperature=self.framing.sampling.temperature,
            as_linter=True if is_command else None,
            derived_files=change_files(files, self.job.model),
        )

    def _text(
        self, diff: str, persona: str | None, part: str, tree: str | None = None, intent: str | None = None
    ) -> str:
        return self.template.safe_substitute(
            persona=persona_section(persona),
            repository=repository_sentence(tree),
            intent=intent_section(intent),
            line_numbers=_NUMBERED if self.is_numbered else _PLAIN,
            diff=diff,
            part=part,
            max_findings=self.limits.max_findings,
            review_chars=self.job.settings.review_chars,
        )
