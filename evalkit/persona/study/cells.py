"""A study's table: each cell's figures and rank, and how much each persona is like its person."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from evalkit.persona.records.persona_file import Persona
from evalkit.persona.study.results import Cell, Likeness, Repeat
from evalkit.persona.study.samples import CellKey, Samples
from evalkit.stats.paired import contrast, mean_difference
from evalkit.stats.proportions import share, share_interval, widest
from evalkit.stats.ranking import Entrant, rank


def ranked_cells(samples: Samples) -> list[Cell]:
    """Best first. Of equal recalls, the less noisy and then the cheaper comes first."""
    cells = {pairing: _cell(samples, pairing) for pairing in samples.cells}
    scored = sorted(
        (pairing for pairing, cell in cells.items() if cell.recall is not None),
        key=lambda one: (
            -(cells[one].precision or 0),
            cells[one].false_alarm_rate or 0,
            cells[one].cost or 0,
        ),
    )
    entrants = [
        Entrant(
            samples.shares([one]),
            samples.shares([one], lucky=True),
            credible=cells[one].credible is not False,
            whole=samples.is_whole(one),
        )
        for one in scored
    ]
    placed = [
        cells[scored[place.entrant]].replace(
            tied_with_best=place.tied,
            behind=place.behind,
            behind_ci=place.interval,
            more_prs=place.more_clusters,
        )
        for place in rank(entrants, samples.pulls)
    ]
    return [*placed, *(cell for cell in cells.values() if cell.recall is None)]


def _cell(samples: Samples, pairing: CellKey) -> Cell:
    own = samples.cells[pairing]
    summaries, costs = [one.summary for one in own], [one.reviewed.cost for one in own]
    cost = round(sum(cost or 0 for cost in costs), 10) if own and None not in costs else None
    cell = Cell(
        persona=pairing.persona,
        model=pairing.model,
        run=own[0].run if own else None,
        repeats=tuple(
            Repeat(
                run=one.run, folder=one.folder, recall=None if one.summary.unscored else one.summary.recall
            )
            for one in own
        ),
        cost=cost,
        isolation=summaries[0].isolation if own else None,
        failed_calls=sum(one.failed_calls for one in summaries),
        error=samples.stopped.get(pairing)
        or next(filter(None, (one.first_error for one in summaries)), None),
        warnings=max((one.warnings for one in summaries), key=len, default=()),
    )
    if all(one.matched[at] is None for one in own for at in samples.comments):
        return cell
    low, high = samples.shares([pairing]), samples.shares([pairing], lucky=True)
    findings = sum(one.findings or 0 for one in summaries)
    figures = {
        "recall": fmean(low),
        "recall_upper": fmean(high),
        "recall_ci": widest(share_interval(shares, samples.pulls) for shares in (low, high)),
        "credible": None if summaries[0].credible is None else all(one.credible for one in summaries),
        "precision": share(sum(one.findings_matched or 0 for one in summaries), findings),
        "precision_ci": widest(one.precision_ci for one in summaries),
        "false_alarm_rate": _mean(one.controls.false_alarm_rate for one in summaries),
        "cost_per_review": cost and cost / sum(one.reviewed.calls for one in own),
        "seconds_per_review": _mean(one.reviewed.seconds for one in own),
        "by_reviewer": by_reviewer(samples, low),
    }
    if samples.is_whole(pairing) and len(own) > 1:
        recalls = [one.recall or 0 for one in summaries]
        figures |= {"spread": max(recalls) - min(recalls), "unsteady": fmean(0 < one < 1 for one in low)}
    alone = pairing._replace(persona=None)
    if pairing.persona and samples.is_whole(pairing) and samples.is_whole(alone):
        figures["lift"], figures["lift_ci"] = mean_difference(samples.shares([alone]), low, samples.pulls)
    return cell.replace(**figures)


def by_reviewer(samples: Samples, shares: Sequence[float]) -> dict[str, float]:
    found = defaultdict(list)
    for asked, value in zip(samples.comments.values(), shares, strict=True):
        if asked.reviewer:
            found[asked.reviewer].append(value)
    return {name: fmean(found[name]) for name in sorted(found, key=lambda name: (-len(found[name]), name))}


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def likenesses(samples: Samples, personas: Mapping[str, Persona]) -> Iterator[Likeness]:
    """Only models with no failed call count, so that every row rests on the same ones."""
    broken = {cell.model for cell in samples.cells if not samples.is_whole(cell)}
    models = [cell.model for cell in samples.cells if cell.persona is None and cell.model not in broken]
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
