"""A study in words and tables, the same wherever it is shown."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.study.result_warnings import cell_name
from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.persona.tasks import TASKS
from evalkit.report.persona.bug_wording import TWINS
from evalkit.report.render import figures
from evalkit.stats.proportions import Interval

MOST_REVIEWERS = 5  # that get a column in the table of likeness
NO_PERSONA = "(none)"
LIKENESS_KEY = (
    "Recall on each reviewer's comments, whose number is in brackets. A persona is that person if it gains "
    "more over the model alone on their comments than on the others'. It names them by its key, or in its "
    "front matter."
)


class Table(NamedTuple):
    """A table of texts, which the terminal, the page and the Markdown each draw in their own way."""

    head: list[str]
    rows: list[list[str]]
    names: int  # how many of the first columns hold names that users chose


def verdict(study: StudyRecord) -> str:
    """Return the sentence that says which cell leads, if any does."""
    best, tied = study.cells[0], sum(cell.tied_with_best for cell in study.cells) - 1
    nouns = nouns_of(study)
    if all(cell.error for cell in study.cells):
        return "No cell leads: calls failed in every one"
    if not study.substantive:
        return f"No cell leads: no {nouns.truth.one} is {nouns.confirmed}"
    if study.verdict == "none":
        why = (
            f"that is credible matched a {nouns.truth.one}"
            if best.tied_with_best
            else "that finished is credible"
        )
        return f"No cell leads: none {why}"
    if study.verdict == "winner":
        unfinished = " of those that finished" if any(cell.error for cell in study.cells) else ""
        return f"{cell_name(best)} is best{unfinished}"
    return f"{cell_name(best)} leads, but {figures.counted(tied, 'other cell')} cannot be told from it"


def advice(study: StudyRecord) -> str:
    """Return the sentences that give the leader's recall, and say what would decide among tied cells."""
    if study.verdict == "none":
        return ""
    best, tied = study.cells[0], [cell for cell in study.cells if cell.tied_with_best and not cell.error]
    spread = f" (95% interval {figures.interval(best.recall_ci)})" if best.recall_ci else ""
    nouns = nouns_of(study)
    sentences = [
        f"Its recall is {figures.percent(best.recall)}{spread}, on "
        f"{nouns.scored.counted(study.substantive)} in {nouns.pull.counted(study.prs)}."
    ]
    if study.more_prs:
        sentences.append(
            f"About {nouns.pull.counted(study.more_prs, 'more')} would decide, if the gaps are real."
        )
    if any(cell.behind == 0 for cell in tied):
        sentences.append(f"Where recalls are equal, no number of {nouns.pull.many} can be estimated.")
    measures: dict[str, Callable[[Cell], float | None]] = {
        "is the cheapest": lambda cell: cell.cost_per_review,
        "has the highest precision": lambda cell: cell.precision and -cell.precision,
        "has the fewest false alarms": lambda cell: cell.false_alarm_rate,
    }
    if not nouns.has_comments:
        del measures["has the highest precision"]
    usable = [cell for cell in tied if cell.credible is not False and cell.recall]
    merits: dict[str, list[str]] = {}
    for merit, measure in measures.items():
        known = [(value, rank) for rank, cell in enumerate(usable) if (value := measure(cell)) is not None]
        if known and len(known) == len(usable) and (rank := min(known)[1]):
            merits.setdefault(cell_name(usable[rank]), []).append(merit)
    sentences += [f"Of the tied, {name} {' and '.join(own)}." for name, own in merits.items()]
    return " ".join(sentences)


def recall(cell: Cell) -> str:
    """Return a cell's recall as text, as a range if some comments are unscored."""
    if cell.recall is None:
        return "not scored"
    if cell.recall_upper != cell.recall:
        return f"{figures.percent(cell.recall).rstrip('%')}–{figures.percent(cell.recall_upper)}"
    return figures.percent(cell.recall)


def standing(study: StudyRecord, cell: Cell) -> str:
    """Return a few words on how a cell stands against the first."""
    if cell.error:
        return "calls failed"
    if cell.credible is False:
        return "not credible, tied" if cell.tied_with_best else "not credible"
    if study.verdict == "none":
        return figures.NO_FIGURE
    if not cell.tied_with_best:
        return "worse"
    if cell is study.cells[0]:
        return "best" if study.verdict == "winner" else "leads"
    return f"tied (+{nouns_of(study).pull.counted(cell.more_prs)})" if cell.more_prs else "tied"


def dollars(cost: float | None) -> str:
    """Return the cost of one review as text. It may be a fraction of a cent."""
    if not cost:
        return "unknown" if cost is None else "free"
    return f"${cost:,.2f}" if cost >= 0.1 else f"${cost:.4f}" if cost >= 0.0001 else "<$0.0001"


def seconds(taken: float | None) -> str:
    """Return the time of one review as text."""
    if taken is None:
        return figures.NO_FIGURE
    return f"{taken:,.1f} s" if taken >= 1 else f"{taken:.2f} s" if taken >= 0.01 else "<0.01 s"


def between_repeats(cell: Cell) -> str:
    """Return the range of a cell's recall over its repeats."""
    recalls = [repeat.recall or 0 for repeat in cell.repeats]
    return figures.NO_FIGURE if cell.spread is None else figures.interval((min(recalls), max(recalls)))


def columns(study: StudyRecord) -> dict[str, Callable[[Cell], str]]:
    """Return the ranking's columns after recall and its interval, each with the function that fills it."""
    found: dict[str, Callable[[Cell], str]] = {"Repeats": between_repeats} if study.repeats > 1 else {}
    if len(study.origins) > 1:
        found["On bugs"] = lambda cell: figures.at_least(cell.bug_recall, cell.failed_calls)
        found["On comments"] = lambda cell: figures.at_least(cell.comment_recall, cell.failed_calls)
    if _has_twins(study):
        found["Twin recall"] = lambda cell: figures.percent(cell.twin_recall)
    if TASKS[study.task].has_findings:
        found["Precision"] = lambda cell: figures.so_far(cell.precision, cell.failed_calls)
    else:
        found["False alarms"] = lambda cell: figures.percent(cell.false_alarm_rate)
    found["Cost"] = lambda cell: figures.NO_FIGURE if cell.recall is None else dollars(cell.cost_per_review)
    return found | {"Time": lambda cell: seconds(cell.seconds_per_review)}


def _has_twins(study: StudyRecord) -> bool:
    return any(cell.twin_recall is not None for cell in study.cells)


def cells(study: StudyRecord) -> Table:
    """Return the ranking, with a row for each cell."""
    more = columns(study)
    rows = [
        [
            cell.persona or NO_PERSONA,
            cell.model,
            standing(study, cell),
            recall(cell),
            figures.interval(cell.recall_ci),
            *(column(cell) for column in more.values()),
        ]
        for cell in study.cells
    ]
    return Table(["Persona", "Model", "Standing", "Recall", "95% interval", *more], rows, 2)


def key(study: StudyRecord) -> str:
    """Return the sentences under the ranking that explain its columns."""
    repeats = f" Repeats gives the lowest and highest recall of {study.repeats}." if study.repeats > 1 else ""
    nouns = nouns_of(study)
    twins = f" Twin recall should be low. {TWINS}" if _has_twins(study) else ""
    precision = f" {nouns.unmatched}" if TASKS[study.task].has_findings and not nouns.has_comments else ""
    return (
        "Tied means that a paired test, corrected for the number of cells, cannot tell it from the first. "
        f"Cost and time are the reviewer's, for one {TASKS[study.task].noun}.{repeats}{twins}{precision}"
    )


def reviewers(study: StudyRecord) -> list[str]:
    """Return the reviewers that get a column: those with most comments, and any that is imitated."""
    meant = {login for row in study.likeness for login in (row.reviewer or "").split(", ")}
    return [name for rank, name in enumerate(study.reviewers) if rank < MOST_REVIEWERS or name in meant]


def resemblances(study: StudyRecord) -> Iterator[str]:
    """Yield a sentence for each persona on whether it is like the person that it imitates."""
    for row in study.likeness:
        if row.verdict:
            yield (
                f"Is the persona {row.persona} like {row.reviewer}? {row.verdict.capitalize()}: its gain on "
                f"their comments, less that on the others', is {_points(row.advantage, row.advantage_ci)}."
            )


def likeness(study: StudyRecord) -> Table:
    """Return the table of each persona's recall on each reviewer's comments."""
    shown = reviewers(study)
    rows = [
        [row.persona or NO_PERSONA, *(figures.percent(row.by_reviewer[name]) for name in shown)]
        for row in study.likeness
    ]
    return Table(["Persona", *(f"{name} ({study.reviewers[name]:,})" for name in shown)], rows, 1)


def _points(value: float | None, interval: Interval | None) -> str:
    spread = f" ({figures.points_interval(interval).removesuffix(' points')})" if interval else ""
    return figures.signed_points(value) + spread


def judges(study: StudyRecord) -> Table:
    """Return the table of how each judge of a panel voted. It has no rows without a panel."""
    rows = [
        [
            judge.judge,
            figures.percent(judge.yes_share),
            figures.percent(judge.agreement),
            _points(judge.favour, judge.favour_ci),
        ]
        for judge in study.judges
        if study.votes
    ]
    return Table(["Judge", "Sees a match", "Agrees with the others", "Favours its own model"], rows, 1)


def agreement(study: StudyRecord) -> str:
    """Return the sentences that say how often two judges of the panel agree."""
    kappa = "" if study.kappa is None else f" (kappa {study.kappa:.2f})"
    return (
        f"Two judges agree on {figures.percent(study.agreement)} of {figures.counted(study.votes, 'verdict')}"
        f"{kappa}. A match takes more than half of the votes."
    )
