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
    """Return the cells, best first. Of equal recalls, the less noisy and then the cheaper comes first."""
    cells = {key: _cell(samples, key) for key in samples.cells}
    scored = sorted(
        (key for key, cell in cells.items() if cell.recall is not None),
        key=lambda key: (
            -(cells[key].precision or 0),
            cells[key].false_alarm_rate or 0,
            cells[key].cost or 0,
        ),
    )
    entrants = [
        Entrant(
            samples.shares([key]),
            samples.shares([key], lucky=True),
            credible=cells[key].credible is not False,
            whole=samples.is_whole(key),
        )
        for key in scored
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


def _cell(samples: Samples, key: CellKey) -> Cell:
    own = samples.cells[key]
    summaries, costs = [sample.summary for sample in own], [sample.reviewed.cost for sample in own]
    cost = round(sum(cost or 0 for cost in costs), 10) if own and None not in costs else None
    cell = Cell(
        persona=key.persona,
        model=key.model,
        run=own[0].run if own else None,
        repeats=tuple(
            Repeat(
                run=sample.run,
                folder=sample.folder,
                recall=None if sample.summary.unscored else sample.summary.recall,
            )
            for sample in own
        ),
        cost=cost,
        isolation=summaries[0].isolation if own else None,
        failed_calls=sum(summary.failed_calls for summary in summaries),
        error=samples.stopped.get(key)
        or next(filter(None, (summary.first_error for summary in summaries)), None),
        warnings=max((summary.warnings for summary in summaries), key=len, default=()),
    )
    if all(sample.matched[at] is None for sample in own for at in samples.comments):
        return cell
    low, high = samples.shares([key]), samples.shares([key], lucky=True)
    findings = sum(summary.findings or 0 for summary in summaries)
    figures = {
        "recall": fmean(low),
        "recall_upper": fmean(high),
        "recall_ci": widest(share_interval(shares, samples.pulls) for shares in (low, high)),
        "credible": None if summaries[0].credible is None else all(summary.credible for summary in summaries),
        "precision": share(sum(summary.findings_matched or 0 for summary in summaries), findings),
        "precision_ci": widest(summary.precision_ci for summary in summaries),
        "false_alarm_rate": _mean(summary.controls.false_alarm_rate for summary in summaries),
        "cost_per_review": cost and cost / sum(sample.reviewed.calls for sample in own),
        "seconds_per_review": _mean(sample.reviewed.seconds for sample in own),
        "by_reviewer": by_reviewer(samples, low),
    }
    if any(summary.by_origin.bug.substantive for summary in summaries):
        figures |= {
            "bug_recall": _mean(summary.by_origin.bug.recall for summary in summaries),
            "comment_recall": _mean(summary.by_origin.comment.recall for summary in summaries),
            "twin_recall": _mean(summary.controls.twin_recall for summary in summaries),
        }
    if samples.is_whole(key) and len(own) > 1:
        recalls = [summary.recall or 0 for summary in summaries]
        figures |= {
            "spread": max(recalls) - min(recalls),
            "unsteady": fmean(0 < matched < 1 for matched in low),
        }
    alone = key._replace(persona=None)
    if key.persona and samples.is_whole(key) and samples.is_whole(alone):
        figures["lift"], figures["lift_ci"] = mean_difference(samples.shares([alone]), low, samples.pulls)
    return cell.replace(**figures)


def by_reviewer(samples: Samples, shares: Sequence[float]) -> dict[str, float]:
    """Return the recall on each real reviewer's comments, the busiest reviewer first."""
    found = defaultdict(list)
    for asked, value in zip(samples.comments.values(), shares, strict=True):
        if asked.reviewer:
            found[asked.reviewer].append(value)
    return {name: fmean(found[name]) for name in sorted(found, key=lambda name: (-len(found[name]), name))}


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def likenesses(samples: Samples, personas: Mapping[str, Persona]) -> Iterator[Likeness]:
    """Yield, for each persona, whether it gains most on the comments of the person that it is meant to be.

    Only models with no failed call count, so that every row rests on the same ones.
    """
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
