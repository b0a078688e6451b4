"""Is this persona that person? Some reviewers are easier to match, so it goes by the gain over no persona."""

from collections.abc import Iterator, Mapping

from evalkit.persona.formats.persona_file import Persona
from evalkit.persona.study.cells import by_reviewer
from evalkit.persona.study.results import Likeness
from evalkit.persona.study.samples import Pairing, Samples
from evalkit.stats.paired import contrast


def likenesses(samples: Samples, personas: Mapping[str, Persona]) -> Iterator[Likeness]:
    """Only models with no failed call count, so that every row rests on the same ones."""
    broken = {cell.model for cell in samples.cells if not samples.is_whole(cell)}
    models = [cell.model for cell in samples.cells if cell.persona is None and cell.model not in broken]
    logins = {asked.reviewer.lower(): asked.reviewer for asked in samples.comments.values() if asked.reviewer}
    if not (models and personas) or len(logins) < 2:
        return
    alone = samples.shares(Pairing(None, model) for model in models)
    for name, persona in personas.items():
        shares = samples.shares(Pairing(name, model) for model in models)
        row = Likeness(persona=name, by_reviewer=by_reviewer(samples, shares))
        meant = {login.strip().removeprefix("@").lower() for login in (persona.reviewer or name).split(",")}
        sides: dict[bool, list[tuple[float, object]]] = {True: [], False: []}
        for asked, with_it, without in zip(samples.comments.values(), shares, alone, strict=True):
            if asked.reviewer:
                sides[asked.reviewer.lower() in meant].append((with_it - without, asked.pull))
        if all(sides.values()):
            advantage, interval = contrast(sides[True], sides[False])
            low, high = interval or (0, 0)
            found = {
                "reviewer": ", ".join(logins[login] for login in sorted(meant & logins.keys())),
                "advantage": advantage,
                "advantage_ci": interval,
                "verdict": "yes" if low > 0 else "no" if high < 0 else "cannot tell",
            }
            row = row.model_copy(update=found)
        yield row
    yield Likeness(persona=None, by_reviewer=by_reviewer(samples, alone))
