"""How much each persona is like the person that it is meant to be."""

from collections.abc import Iterator, Mapping

from evalkit.persona.records.persona_file import Persona
from evalkit.persona.study.cells import by_reviewer
from evalkit.persona.study.results import Likeness
from evalkit.persona.study.samples import CellKey, Samples
from evalkit.stats.paired import contrast


def likenesses(samples: Samples, personas: Mapping[str, Persona]) -> Iterator[Likeness]:
    """Yield, for each persona, whether it gains most on the comments of the person that it is meant to be.

    Only models with no failed call count, so that every row rests on the same ones.
    """
    broken = {cell.model for cell in samples.cells if not samples.is_whole(cell)}
    with_personas = dict.fromkeys(cell.model for cell in samples.cells if cell.persona)
    models = [model for model in with_personas if model not in broken]
    logins = {asked.reviewer.lower(): asked.reviewer for asked in samples.comments.values() if asked.reviewer}
    if not (models and personas) or len(logins) < 2:
        return
    alone = samples.shares(CellKey(None, model) for model in models)
    for name, persona in personas.items():
        shares = samples.shares(CellKey(name, model) for model in models)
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
            row = row.replace(**found)
        yield row
    yield Likeness(persona=None, by_reviewer=by_reviewer(samples, alone))
