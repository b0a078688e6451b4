"""A persona is Markdown. Its YAML front matter is for us and never reaches the model."""

import re
from collections.abc import Mapping
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.persona.formats.targets import PullId, parse_pull, split_list
from evalkit.store.front_matter import read_markdown
from evalkit.store.records import Record, newer_format

# YAML takes the second of `source_prs: 12, #13` for a comment, which would hide an overlap.
_LOST_PULL = re.compile(r"\s#\d")
_QUOTED = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_SOURCE_PRS = re.compile(r"^source.prs *:.*(?:\n(?!\w).*)*", re.MULTILINE | re.IGNORECASE)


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
    source, text = read_markdown(path)
    fields = _front_matter(path, source)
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


def as_source(pull: PullId) -> int | str:
    """A bare number stands for every repository's, so it is the safe form of a name that cannot be listed."""
    return str(pull) if list(map(parse_pull, split_list(str(pull)))) == [pull.key] else pull.number


def front_matter_of(path: Path) -> dict[str, object]:
    return _front_matter(path, read_markdown(path)[0])


def format_persona(text: str, front_matter: Mapping[str, object]) -> str:
    import yaml

    header = yaml.safe_dump(
        {**front_matter, "evalkit_version": 1}, sort_keys=False, default_flow_style=None, allow_unicode=True
    )
    return f"---\n{header}---\n\n{text.strip()}\n"


def _front_matter(path: Path, source: str) -> dict[str, object]:
    import yaml  # slow to import, and the judge reads no persona file

    try:
        fields = yaml.load(source, Loader=yaml.BaseLoader)  # every value stays a string: 007 is not 7
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as cause:
        raise EvalkitError(
            f"{path}: the front matter is not valid YAML ({' '.join(str(cause).split())}). "
            "Put quotes around values that hold #, @ or a colon."
        ) from cause
    lists = _SOURCE_PRS.findall(source)
    if len(lists) > 1:
        raise EvalkitError(f"{path} has source_prs twice, and YAML keeps only the last. Make one list.")
    if lists and _LOST_PULL.search(_QUOTED.sub("''", lists[0])):
        raise EvalkitError(f"{path}: YAML reads a bare # in source_prs as a comment. Write [1180, 1184].")
    if fields and not isinstance(fields, dict):
        raise EvalkitError(f"{path}: the front matter must be `key: value` lines. Fix it, or remove the ---.")
    return {re.sub("[ -]", "_", key.lower()): value for key, value in (fields or {}).items()}


def _source_prs(path: Path, value: object) -> tuple[str, ...]:
    # An empty entry is refused: it is what YAML leaves of `- #12`.
    entries = value if isinstance(value, list) else [value]
    words = [word for entry in entries for word in (isinstance(entry, str) and split_list(entry)) or [""]]
    if not all(map(parse_pull, words)):
        raise EvalkitError(
            f'{path}: source_prs must list pull requests, like [1180, "#1184", "acme/api#1190"], or be [].'
        )
    return tuple(words)
