"""The scrubbed copy of the persona, which is all that the review zone gets of it."""

from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.persona.persona_file import Persona, format_persona, read_persona
from evalkit.persona.prep.names import Names, names_in
from evalkit.persona.prep.scrub import Scrubber
from evalkit.persona.targets import parse_pull
from evalkit.store.files import read_text, write_text


def scrubbed(persona: Persona, names: Names, repo: str) -> Persona:
    own = names_in([("persona.md", persona.text)]) | Names(people=tuple(filter(None, [persona.reviewer])))
    # Only this repository's PRs stay, as bare numbers.
    pulls = filter(None, map(parse_pull, persona.source_prs or ()))
    numbers = sorted({number for source, number in pulls if source in (None, repo.lower())})
    return Persona(
        text=Scrubber(names | own).prose(persona.text),
        source_prs=None if persona.source_prs is None else tuple(map(str, numbers)),
    )


def require_replaceable(copy: Path, original: Path) -> None:
    if copy.exists() and (copy.samefile(original) or not _is_our_copy(copy)):
        raise EvalkitError(
            f"the scrubbed persona would overwrite {copy}, which is your own file. "
            "Move that out of blind/, or choose another --outdir."
        )


def write_copy(path: Path, persona: Persona) -> None:
    write_text(path, _formatted(persona))


def _formatted(persona: Persona) -> str:
    if persona.source_prs is None:
        return format_persona(persona.text, {})
    pulls = filter(None, map(parse_pull, persona.source_prs))
    return format_persona(persona.text, {"source_prs": [number for _, number in pulls]})


def _is_our_copy(path: Path) -> bool:
    try:
        return read_text(path) == _formatted(read_persona(path))
    except EvalkitError:
        return False
