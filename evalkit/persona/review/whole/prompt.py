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
from evalkit.persona.records.diffs import DiffRow, as_hunk, rows, split_hunks
from evalkit.persona.records.findings import FindingLimits
from evalkit.persona.records.jobs import ReviewJob
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.framing import Framing, persona_section, repository_sentence, shared_start
from evalkit.persona.review.whole.change_files import change_files

LEAST_ROOM = 500  # no part of a diff is made to fit fewer characters
CUT = " (… the rest of this line is left out)"
_HEADER_CHARS = 50
_ANSWER_TOKENS = 1024  # kept free in a context of known size
_PART = "\nThe pull request is too large to show at once. This is one part; the others are reviewed apart.\n"


T = TypeVar("T")


def as_text(files: Iterable[FilePatch]) -> str:
    """Return these files' patches as one unified diff."""
    return "".join(_heading(file.path) + file.patch.removesuffix("\n") + "\n" for file in files)


def _heading(path: str) -> str:
    return f"--- a/{path}\n+++ b/{path}\n"


def size(files: Iterable[FilePatch]) -> int:
    """Return at least the length of `as_text(files)`, without building it."""
    return sum(len(_heading(file.path)) + len(file.patch) + 1 for file in files)


def split(files: Sequence[FilePatch], room: int | None) -> list[Sequence[FilePatch]]:
    """Split a diff into parts of at most `room` characters.

    A file that is too large by itself is split between hunks, and such a hunk between lines.
    """
    if room is None:
        return [files]
    room = max(room, LEAST_ROOM)
    pieces = (piece for file in files for piece in ([file] if size([file]) <= room else _pieces(file, room)))
    return list(_packed(pieces, lambda piece: size([piece]), room)) or [files]


def _pieces(file: FilePatch, room: int) -> Iterator[FilePatch]:
    room = max(room - len(_heading(file.path)), LEAST_ROOM // 2)
    hunks = (
        piece
        for hunk in split_hunks(file.patch)
        for piece in ([hunk] if len(hunk) < room else _stretches(hunk, room - _HEADER_CHARS))
    )
    for packed in _packed(hunks, lambda hunk: len(hunk) + 1, room):
        yield FilePatch(path=file.path, patch="\n".join(packed))


def _stretches(hunk: str, room: int) -> Iterator[str]:
    def fitted(row: DiffRow) -> DiffRow:
        return row if len(row.text) < room else row._replace(text=row.text[: room - len(CUT) - 1] + CUT)

    return map(as_hunk, _packed(map(fitted, rows(hunk)), lambda row: len(row.text) + 1, room))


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


def read_prompt(path: Path | None) -> Template:
    """Read the user's prompt for diffs, or the bundled one if `path` is None."""
    return read_template(
        path or Path(__file__).with_name("prompt.md"),
        needs=("persona", "diff"),
        may_use=("part", "max_findings", "review_chars", "repository"),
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
    def room(self) -> int | None:
        """How many characters of a diff fit in one call, or None if there is no limit."""
        model = self.framing.model_chars(_ANSWER_TOKENS)
        frame = len(self._text("", self.framing.longest_persona, _PART))
        bounds = self.job.settings.context_chars, None if model is None else model - frame
        return min((bound for bound in bounds if bound is not None), default=None)

    def request(
        self, files: Sequence[FilePatch], *, with_persona: bool, is_part: bool, tree: str | None
    ) -> Request:
        """Return the request for a review of these files. `is_part` says that the diff has more."""
        persona, is_command = self.framing.persona_for(with_persona), self.job.model.is_command
        pull = json.dumps({"files": [file.model_dump() for file in files]})
        prompt = self._text(as_text(files), persona, _PART if is_part else "", tree)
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

    def _text(self, diff: str, persona: str | None, part: str, tree: str | None = None) -> str:
        return self.template.safe_substitute(
            persona=persona_section(persona),
            repository=repository_sentence(tree),
            diff=diff,
            part=part,
            max_findings=self.limits.max_findings,
            review_chars=self.job.settings.review_chars,
        )
