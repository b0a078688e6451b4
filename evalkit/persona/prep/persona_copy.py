"""The scrubbed copy of the persona, which is all that the review zone gets of it."""

from collections.abc import Collection
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.persona.prep.scrub.names import Names, names_in
from evalkit.persona.prep.scrub.scrubber import scrubber_for
from evalkit.persona.records.persona_file import Persona, format_persona, read_persona
from evalkit.persona.records.targets import PullId, in_order, parse_pull_or_change
from evalkit.persona.sources.reviewer_filter import EVERYONE
from evalkit.store.files import read_text, write_text


def scrubbed(
    persona: Persona, names: Names, tested: Collection[PullId], *, no_scrub: bool = False
) -> Persona:
    """Return the persona with its names scrubbed. It must have passed its check against `tested`."""
    logins = {login.strip() for login in (persona.reviewer or "").split(",")} - {"", EVERYONE}
    own = names_in([("persona.md", persona.text)]) | Names(people=tuple(logins))
    # Only the tested repositories' PRs stay, as bare numbers. One repository's 12 is not another's.
    repos = {None, *(pull.repo.lower() for pull in tested)}
    pulls = filter(None, map(parse_pull_or_change, persona.source_prs or ()))
    numbers = sorted(
        {number for repo, number in pulls if repo in repos} - {pull.number for pull in tested}, key=in_order
    )
    return Persona(
        text=scrubber_for(names | own, no_scrub=no_scrub).prose(persona.text),
        source_prs=None if persona.source_prs is None else tuple(map(str, numbers)),
    )


def require_replaceable(copy: Path, original: Path) -> None:
    """Raise an error if writing the copy would overwrite a file of the user's."""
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
    pulls = filter(None, map(parse_pull_or_change, persona.source_prs))
    return format_persona(persona.text, {"source_prs": [number for _, number in pulls]})


def _is_our_copy(path: Path) -> bool:
    try:
        return read_text(path) == _formatted(read_persona(path))
    except EvalkitError:
        return False
