"""A persona is Markdown. Its YAML front matter is for us and never reaches the model."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.targets import parse_pull, split_list
from evalkit.store.files import read_text
from evalkit.store.records import Record, newer_format

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)


class Persona(Record):
    text: str
    reviewer: str | None = None
    source_prs: tuple[str, ...] | None = None  # None: not stated, so overlap cannot be checked

    def built_from(self, repo: str | None, pr: int) -> bool:
        """A bare number may be of any repository, so it counts for all."""
        return any(
            number == pr and (owner is None or repo is None or owner == repo.lower())
            for owner, number in filter(None, map(parse_pull, self.source_prs or ()))
        )


def read_persona(path: Path) -> Persona:
    text = read_text(path, limit=limits.SMALL_FILE_BYTES)
    fields: dict[str, object] = {}
    if opening := _OPENING.match(text):
        closing = _CLOSING.search(text, opening.end())
        if not closing:
            raise EvalkitError(f"{path}: the front matter never ends. Close it with a line of ---.")
        fields = _front_matter(path, text[: closing.start()])
        text = text[closing.end() :]
    if not text.strip():
        raise EvalkitError(f"{path} has no persona text. Describe how the reviewer reviews, in Markdown.")
    version, reviewer = fields.get("evalkit_version"), fields.get("reviewer")
    if isinstance(version, str) and re.fullmatch("[0-9]{1,9}", version) and int(version) > 1:
        raise newer_format(path, int(version))
    return Persona(
        text=text.strip(),
        reviewer=reviewer if isinstance(reviewer, str) and reviewer else None,
        source_prs=_source_prs(path, fields["source_prs"]) if "source_prs" in fields else None,
    )


def format_persona(text: str, front_matter: Mapping[str, object]) -> str:
    header = yaml.safe_dump(
        {**front_matter, "evalkit_version": 1}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    return f"---\n{header}---\n\n{text.strip()}\n"


def _front_matter(path: Path, source: str) -> dict[str, object]:
    try:
        fields = yaml.load(source, Loader=yaml.BaseLoader)  # every value stays a string: 007 is not 7
    except (yaml.YAMLError, RecursionError) as cause:
        raise EvalkitError(
            f"{path}: the front matter is not valid YAML ({' '.join(str(cause).split())}). "
            "Put quotes around values that hold #, @ or a colon."
        ) from cause
    if fields and not isinstance(fields, dict):
        raise EvalkitError(f"{path}: the front matter must be `key: value` lines. Fix it, or remove the ---.")
    return {re.sub("[ -]", "_", key.lower()): value for key, value in (fields or {}).items()}


def _source_prs(path: Path, value: object) -> tuple[str, ...]:
    # An empty entry is refused: YAML reads `source_prs: #12` as a comment, which would hide an overlap.
    entries = value if isinstance(value, list) else [value]
    words = [word for entry in entries for word in (isinstance(entry, str) and split_list(entry)) or [""]]
    if not all(map(parse_pull, words)):
        raise EvalkitError(
            f'{path}: source_prs must list pull requests, like [1180, "#1184", "acme/api#1190"], or be [].'
        )
    return tuple(words)
