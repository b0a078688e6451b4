"""A persona eval's results in words, shared by the terminal, the pages and the Markdown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalkit.persona.compare.comparison import Change, ComparedRun
from evalkit.persona.compare.history import HistoryEntry
from evalkit.persona.records.exchanges import ShownExchange
from evalkit.persona.records.results import (
    Controls,
    DecoyReview,
    PullTally,
    ReviewedRevision,
    RunRecord,
    Score,
    Summary,
)
from evalkit.persona.settings import JUDGES, REVIEWERS, PersonaSettings
from evalkit.persona.sources.reviewer_filter import EVERYONE
from evalkit.persona.tasks import HUNKS, TASKS
from evalkit.report.render import figures
from evalkit.report.render.settings import chosen_flags, tokens
from evalkit.stats.proportions import Interval


@dataclass(frozen=True)
class Measure:
    """A share, ready to be shown. If `value` is None there is no figure, and `about` says why."""

    name: str
    about: str
    value: float | None
    text: str
    interval: Interval | None = None
    upper: float | None = None  # the share if every unscored comment were a match
    control: bool = False

    @property
    def exact(self) -> bool:
        return self.value is not None and self.upper is None


def whose(reviewer: str) -> str:
    """Return the name of the reviewers whose comments were the truth, for a heading."""
    return "All reviewers" if reviewer == EVERYONE else reviewer.replace(",", ", ")


def pull_name(item: Score | PullTally | Change | DecoyReview | ReviewedRevision, repo: str | None) -> str:
    """Return a PR's name: `12`, or `acme/api#12` if it is not in `repo`. It is empty without a number."""
    if item.pr is None:
        return ""
    return (
        str(item.pr)
        if (item.repo or repo or "").lower() == (repo or "").lower()
        else f"{item.repo}#{item.pr}"
    )


def pull_names(items: Iterable[Score | PullTally | Change], repo: str) -> list[str]:
    """Return the names of these items' PRs, sorted and each once."""
    ordered = sorted(items, key=lambda item: (item.repo or "", item.pr or 0))
    return list(filter(None, dict.fromkeys(pull_name(item, repo) for item in ordered)))


def chosen_settings(summary: Summary) -> str:
    """Return the flags that differ from their defaults, except those that the report shows elsewhere."""
    elsewhere = (
        "repo",
        "reviewer",
        "prs",
        "persona",
        *REVIEWERS,
        *JUDGES,
        "sandbox",
        "check_judge",
        "posted_by",
        "findings",
        "gateway",
    )
    usual = {"task": HUNKS.name, "context_chars": TASKS[summary.task].context_chars}
    chosen = {name: value for name, value in (summary.settings or {}).items() if usual.get(name) != value}
    return chosen_flags(chosen, PersonaSettings, elsewhere)


def extras(summary: Summary) -> Iterator[tuple[str, str]]:
    """Yield a heading and a text for each thing that the reviewer had besides its prompt."""
    if tree := summary.tree:
        reviews = figures.counted(tree.reviews, "review")
        yield "Tree", f"the repository was there in {tree.reviews - tree.without:,} of {reviews}"
    if used := summary.gateway:
        calls = f"{figures.counted(used.calls, 'call')} in {figures.counted(used.reviews, 'review')}"
        counted = f" ({tokens(used)})" if used.tokens_in else ""
        yield "Gateway", f"{used.model}: {calls}, of at most {used.max_calls:,} each{counted}"


def by_review(exchanges: Iterable[ShownExchange]) -> dict[tuple[object, ...], list[ShownExchange]]:
    """Group exchanges by their review: its role, repository, PR and id."""
    found: dict[tuple[object, ...], list[ShownExchange]] = {}
    for exchange in exchanges:
        found.setdefault((exchange.role, exchange.repo, exchange.pr, exchange.id), []).append(exchange)
    return found


def headline(summary: Summary) -> str:
    """Return the sentence that says how many comments the review matched."""
    if not summary.substantive:
        return "No comment was substantive, so there is no recall."
    comments = figures.counted(summary.substantive, "substantive comment")
    if summary.unscored == summary.substantive:
        return f"Nothing was scored: the calls failed for {comments}. Run the same command again."
    if summary.unscored:
        return (
            f"The review raised at least {summary.matched:,} of {comments}. "
            f"{summary.unscored:,} could not be scored, so recall is a range."
        )
    return f"The review raised {summary.matched:,} of {comments}."


def prs_counted(summary: Summary) -> int:
    """Return how many PRs have a substantive comment."""
    return sum(pull.substantive > 0 for pull in summary.per_pr)


def certainty(summary: Summary) -> str:
    """Return the sentence that gives recall's interval, or says why there is none.

    It is empty if there is no recall either.
    """
    if summary.unscored == summary.substantive:
        return ""
    if summary.recall_ci is None:
        return "No interval: PRs are the unit, so it takes two with substantive comments."
    prs = figures.counted(prs_counted(summary), "PR")
    return f"95% interval {figures.interval(summary.recall_ci)}, over {prs}."


def recall_measure(
    name: str, about: str, matched: int, substantive: int, unscored: int, interval: Interval | None = None
) -> Measure:
    """Return the share that matched, as a range if some are unscored."""
    text = figures.recall(matched, substantive, unscored)
    if unscored == substantive:
        return Measure(name, about, None, text)
    upper = (matched + unscored) / substantive if unscored else None
    return Measure(name, about, matched / substantive, text, interval, upper)


def findings_of(tally: Summary | PullTally) -> int | None:
    """Return the number of findings, or None if the task has none or failed reviews hide it."""
    return None if tally.unscored and not tally.findings else tally.findings


def precision_text(tally: Summary | PullTally | ComparedRun) -> str:
    """Return a precision as text, as a range if some findings are unscored."""
    return figures.recall(tally.findings_matched or 0, tally.findings or 0, tally.findings_unscored or 0)


def precision_measure(name: str, tally: Summary | ComparedRun) -> Measure:
    """Return a run's precision, with the counts behind it."""
    matched, findings, unscored = (
        tally.findings_matched or 0,
        tally.findings or 0,
        tally.findings_unscored or 0,
    )
    about = f"{_count_or_range(matched, unscored)} of {figures.counted(findings, 'finding')}"
    return recall_measure(name, about, matched, findings, unscored, tally.precision_ci)


def precision_headline(summary: Summary) -> str:
    """Return the sentences that say how many findings matched. They are empty in a task without findings."""
    if summary.findings is None:
        return ""
    if not summary.findings:
        why = "Every PR’s review failed" if summary.findings_per_pr is None else "There is no finding"
        return f"{why}, so there is no precision."
    return (
        f"{_count_or_range(summary.findings_matched or 0, summary.findings_unscored or 0)} of "
        f"{figures.counted(summary.findings, 'finding')} matched a comment. "
        "An unmatched finding may still be right: people do not comment on everything."
    )


def volume(summary: Summary) -> str:
    """Return the words that say how many findings a PR drew, and within what budget."""
    past = f"; {summary.over_budget:,} more were past it" if summary.over_budget else ""
    budget = f"within a budget of {summary.max_findings} a revision"
    return f"{summary.findings_per_pr or 0:,.1f} for each PR, {budget}{past}"


def measures(record: RunRecord) -> list[Measure]:
    """Return the rows of a run's chart: its figures, then the controls that could explain them."""
    summary = record.summary
    catchable = summary.catchable
    unscored = sum(score.status == "unscored" and score.catchable for score in record.scores)
    found = [
        recall_measure(
            "Recall",
            f"{_count_or_range(summary.matched, summary.unscored)} of {summary.substantive:,} "
            "substantive comments",
            summary.matched,
            summary.substantive,
            summary.unscored,
            summary.recall_ci,
        ),
        recall_measure(
            "Catchable recall",
            f"{_count_or_range(catchable.matched, unscored)} of the {catchable.substantive:,} "
            "that a diff is enough for",
            catchable.matched,
            catchable.substantive,
            unscored,
        ),
    ]
    if TASKS[summary.task].has_findings:
        harmonic = "the harmonic mean of the two"
        found[1:1] = [
            precision_measure("Precision", summary),
            Measure("F1", harmonic, summary.f1, figures.percent(summary.f1), summary.f1_ci),
        ]
    if (fixed := summary.corrected) and summary.unscored < summary.substantive:
        about = f"allowing for the judge's errors on {figures.counted(fixed.pairs, 'labelled pair')}"
        text = ("at least " if summary.unscored else "") + figures.percent(fixed.recall)
        found.append(Measure("Corrected recall", about, fixed.recall, text, fixed.recall_ci))
    return found + _controls(summary)


def _count_or_range(matched: int, unscored: int) -> str:
    return f"{matched:,} to {matched + unscored:,}" if unscored else f"{matched:,}"


def _controls(summary: Summary) -> list[Measure]:
    controls = summary.controls
    pairs = figures.counted(controls.chance_pairs, "pair")
    decoys = figures.counted(controls.decoys, "uncommented hunk")
    off = controls.level == "none"
    if_basic = "needs --controls basic" if off else "the notes say why"
    if_full = "the notes say why" if controls.level == "full" else "needs --controls full"
    found = [
        _control("Floor", controls.floor_recall, floor(controls), if_basic if off else "the run has none"),
        _control("Chance recall", controls.chance_recall, f"against unrelated reviews, on {pairs}", if_basic),
        _control(
            "Transplant",
            controls.transplant_recall,
            transplant(controls),
            if_basic if off else "the run has none",
        ),
    ]
    if summary.is_posted:
        return found
    alone = "the same model’s recall on its own"
    found.append(_control("Without the persona", controls.no_persona_recall, alone, if_full))
    if TASKS[summary.task].has_decoys:
        found.append(_control("False alarms", controls.false_alarm_rate, f"objections to {decoys}", if_basic))
    return found


def _control(name: str, value: float | None, about: str, why_missing: str) -> Measure:
    if value is None:
        return Measure(name, why_missing, None, "not measured", control=True)
    return Measure(name, about, value, figures.percent(value), control=True)


def floor(controls: Controls) -> str:
    """Return the words that say which floor reviewer did best, and on how many comments."""
    best = (
        f"one that only {controls.floor_reviewer}"
        if controls.floor_reviewer
        else "reviewers that understand nothing"
    )
    return f"for {best}, on {figures.counted(controls.floor_comments, 'comment')}"


def transplant(controls: Controls) -> str:
    """Return the words that say what the transplant control is, and on how many pairs it was measured."""
    pairs = figures.counted(controls.transplant_pairs, "pair")
    return f"for reviews of other code with this code’s names put in, on {pairs}"


def credibility(summary: Summary) -> str:
    """Return the sentence that says why a recall is credible.

    It is empty if that is unknown, or if the recall is not credible, which a warning says.
    """
    if not (summary.credible and summary.matched):
        return ""
    if summary.is_credible_by_earlier_rule:
        return "It was found credible under an earlier, weaker rule. `evalkit judge FOLDER` applies today’s."
    return "It is credible: clearly above every control."


def selectivity(summary: Summary) -> str:
    """Return the words that say how much more often commented hunks drew a review than decoys did."""
    controls = summary.controls
    if controls.selectivity is None:
        return ""
    spread = (
        f" (95% interval {figures.points_interval(controls.selectivity_ci)})"
        if controls.selectivity_ci
        else ""
    )
    return (
        f"{figures.signed_points(controls.selectivity)}{spread}: commented hunks that drew a "
        "review, less decoys that did"
    )


def pull_measure(pull: PullTally) -> Measure:
    """Return one PR's recall."""
    found = "" if findings_of(pull) is None else f"; {figures.counted(pull.findings or 0, 'finding')}"
    return recall_measure("", matches(pull) + found, pull.matched, pull.substantive, pull.unscored)


def matches(tally: PullTally | HistoryEntry | ComparedRun) -> str:
    """Return the counts behind a recall, such as "3 of 8, 1 unscored"."""
    if not tally.substantive:
        return "no substantive comment"
    if tally.unscored == tally.substantive:
        return f"{tally.unscored:,} unscored"
    return f"{tally.matched:,} of {tally.substantive:,}" + (
        f", {tally.unscored:,} unscored" if tally.unscored else ""
    )


def lift(summary: Summary) -> str:
    """Return the sentence that gives the persona's lift, or nothing if that was not measured."""
    controls = summary.controls
    if controls.lift is None:
        return ""
    spread = (
        f"95% interval {figures.points_interval(controls.lift_ci)}"
        if controls.lift_ci
        else "no interval from one PR"
    )
    return f"The persona's lift over the model alone is {figures.signed_points(controls.lift)} ({spread})."


def doubt(run: Summary | ComparedRun | HistoryEntry) -> str:
    """Return the words that follow the recall of a run that is not credible, or nothing."""
    return ", not credible" if run.credible is False else ""
