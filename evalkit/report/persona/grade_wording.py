"""The grades of a run's findings in words, shared by the terminal, the pages and the Markdown."""

from collections.abc import Iterator
from typing import NamedTuple

from evalkit.persona.compare.comparison import ComparedRun
from evalkit.persona.compare.history import HistoryEntry
from evalkit.persona.records.grades import GradeOrNone
from evalkit.persona.records.nouns import Nouns, nouns_of
from evalkit.persona.records.results import Summary
from evalkit.report.persona.run_wording import Measure, quiet_pulls
from evalkit.report.render import figures
from evalkit.stats.proportions import Interval

GradedRun = Summary | ComparedRun | HistoryEntry

MEANINGS: dict[GradeOrNone, str] = {
    "bug": "a real defect that the change brings",
    "improvement": "true, and worth changing",
    "nit": "true, but too small or too general to act on",
    "old": "true, but not from this change",
    "wrong": "false for this code",
    "unsure": "the judge could not tell from what it saw",
    "ungraded": "no grade was given, so it is not known to be wrong",
}
USEFUL = "A finding is useful if it matched, or if it is a bug or an improvement and no repeat."
WITH_UNSURE = "“With unsure” also counts the unsure and ungraded ones."
NOISE = "Noise is the unmatched nit, old and wrong findings, the repeats, and the findings past the budget."
FAILED_CHECK = "the judge failed the grader’s check"


class GradeCount(NamedTuple):
    """How many findings got one grade."""

    grade: GradeOrNone
    number: int
    start: float  # where it starts, from 0 to 1, in a bar of all the findings
    share: float


def counts(run: GradedRun) -> list[GradeCount]:
    """Return each grade that a finding got, from `bug` to `ungraded`."""
    found, start, total = [], 0.0, run.grades.total if run.grades else 0
    for grade in MEANINGS if total else ():
        if count := getattr(run.grades, grade):
            found.append(GradeCount(grade, count, start, count / total))
            start += count / total
    return found


def counted(run: GradedRun) -> str:
    """Return the counts of the grades on one line, such as "bug 3, nit 12"."""
    return ", ".join(f"{row.grade} {row.number:,}" for row in counts(run)) or "no finding"


def failed_check(run: GradedRun) -> bool:
    """Return whether a run was meant to be graded, and its judge failed the grader's check."""
    return run.grades is not None and not run.is_graded


def has_useful_rate(run: GradedRun) -> bool:
    """Return whether a run has a useful rate. It has none if it is not graded or has no finding."""
    return run.useful_rate is not None


def _failures(run: GradedRun) -> int:
    return run.failed_calls or (run.grades.ungraded if run.grades else 0)


def amount(findings: float | None) -> str:
    """Write a mean number of findings, like `1.5`. Only exactly none is `0`."""
    if findings is None:
        return figures.NO_FIGURE
    if findings < 0.1:
        return "0" if not findings else "<0.01" if findings < 0.01 else f"{findings:.2f}"
    return f"{findings:,.1f}"


def amount_interval(bounds: Interval | None) -> str:
    """Write the interval of a mean number of findings."""
    return f"{bounds[0]:,.1f}–{bounds[1]:,.1f}" if bounds else figures.NO_FIGURE


def useful_text(run: GradedRun) -> str:
    """Return the useful rate as text. After a failed call it is marked as provisional, and is never `0%`."""
    if not run.is_graded:
        return "not graded"
    if not (has_useful_rate(run) or _failures(run)):
        return "no finding"
    return figures.so_far(run.useful_rate, _failures(run))


def noise_text(run: GradedRun) -> str:
    """Return the noise as text. After a failed call it is marked as provisional, and is never `0`."""
    if not run.is_graded:
        return "not graded"
    if not _failures(run):
        return amount(run.noise_per_pr)
    return f"{amount(run.noise_per_pr)} so far" if run.noise_per_pr else "unknown"


def is_useful_shown(run: GradedRun) -> bool:
    """Return whether the useful rate is a figure that may be drawn."""
    return has_useful_rate(run) and bool(run.useful_rate or not _failures(run))


def is_noise_shown(run: GradedRun) -> bool:
    """Return whether the noise is a figure that may be drawn."""
    return run.noise_per_pr is not None and bool(run.noise_per_pr or not _failures(run))


def doubt(run: GradedRun) -> str:
    """Return the words that follow a useful rate that is not credible, or nothing."""
    return ", not credible" if run.useful_credible is False and is_useful_shown(run) else ""


def useful_measure(name: str, run: GradedRun) -> Measure:
    """Return a run's useful rate, with the counts behind it."""
    total = run.grades.total if run.grades else 0
    about = f"{run.useful:,} of {figures.counted(total, 'finding')}" if is_useful_shown(run) else ""
    if not about:
        return Measure(name, counted(run) if total else "", None, useful_text(run))
    return Measure(name, about + doubt(run), run.useful_rate, useful_text(run), run.useful_rate_ci)


def measures(summary: Summary) -> list[Measure]:
    """Return the rows of a graded run's chart: its useful rate, and the floor's."""
    rate = summary.controls.floor_useful_rate
    if rate is not None:
        about, text = floor(summary), figures.percent(rate)
    else:
        about = "needs --controls basic" if summary.controls.level == "none" else "the run has none"
        text = "not measured"
    return [useful_measure("Useful rate", summary), Measure("Useful floor", about, rate, text, control=True)]


def floor(summary: Summary) -> str:
    """Return the words that say whose useful rate the floor is, and on how many findings."""
    findings = figures.counted(summary.controls.floor_findings, "finding")
    return f"for the best built-in reviewer that understands nothing, on {findings}"


def pulls_graded(summary: Summary) -> int:
    """Return how many PRs were reviewed, with or without a comment or a bug."""
    return len(summary.per_pr) + (summary.quiet_prs or 0)


def useful_sentence(summary: Summary) -> str:
    """Return the sentence that says how many findings were useful, or why that is not known."""
    if not (summary.grades and summary.is_graded):
        return f"There is no useful rate and no noise, since {FAILED_CHECK}."
    total, nouns = summary.grades.total, nouns_of(summary)
    if not total:
        why = "No review that succeeded has a finding" if _failures(summary) else "There is no finding"
        return f"{why}, so there is no useful rate."
    findings = f"{figures.counted(total, 'finding')} in {nouns.pull.counted(pulls_graded(summary))}"
    ungraded = f" Ungraded: {count:,}." if (count := summary.grades.ungraded) else ""
    if not is_useful_shown(summary):
        return f"Calls failed, so it is not known how many of {findings} are useful.{ungraded}"
    return f"{summary.useful:,} of {findings} {'is' if summary.useful == 1 else 'are'} useful.{ungraded}"


def noise_sentence(summary: Summary) -> str:
    """Return the sentence that says what the noise counts, and how high it may be."""
    if not summary.is_graded:
        return ""
    pull = nouns_of(summary).pull.one
    if not is_noise_shown(summary):
        return f"Calls failed, so the noise for each {pull} is not known."
    found = "It counts the findings that are not worth reading."
    if (summary.noise_upper or 0) > (summary.noise_per_pr or 0):
        unknown = "unsure and ungraded" if _failures(summary) else "unsure"
        found += f" With the {unknown} ones it is {amount(summary.noise_upper)}."
    return found


def certainty(summary: Summary, interval: str) -> str:
    """Return the sentence that gives a figure's interval, or says why there is none."""
    if interval != figures.NO_FIGURE:
        return f"95% interval {interval}."
    return f"No interval: {nouns_of(summary).pull.many} are the unit, so it takes two."


def lead(summary: Summary) -> Iterator[str]:
    """Yield the lines that give a graded run's two figures, or say why it has none."""
    if summary.grades is None:
        return
    useful, noise = useful_sentence(summary), noise_sentence(summary)
    if is_useful_shown(summary):
        spread = _spread(figures.interval(summary.useful_rate_ci))
        useful = f"Useful rate {useful_text(summary)}{spread}: {useful}"
    if is_noise_shown(summary):
        spread = _spread(amount_interval(summary.noise_per_pr_ci))
        noise = f"Noise {noise_text(summary)} for each {nouns_of(summary).pull.one}{spread}. {noise}"
    yield from filter(None, (useful, noise))


def _spread(interval: str) -> str:
    return "" if interval == figures.NO_FIGURE else f" (95% interval {interval})"


def in_brief(summary: Summary) -> str:
    """Return the words that add a run's graded figures to a heading. They are empty without grades."""
    if summary.grades is None:
        return ""
    if not summary.is_graded:
        return "; findings not graded"
    useful = useful_text(summary)
    if has_useful_rate(summary) or _failures(summary):
        useful = f"useful rate {useful}{doubt(summary)}"
    each = f" for each {nouns_of(summary).pull.one}" if is_noise_shown(summary) else ""
    return f"; {useful}; noise {noise_text(summary)}{each}"


def grader_check(summary: Summary) -> str:
    """Return the words that say how the judge did on findings whose grades are known."""
    if not (check := summary.judge.grader_check):
        return "not checked on known findings"
    right = f"{check.right} of {check.pairs} known findings right"
    return f"failed its check, with {right}" if check.fault else right


def grader_twins(summary: Summary) -> str:
    """Return the sentence that says how the grader did on twins, or nothing if it met none."""
    controls = summary.controls
    if controls.grader_twin_rate is None:
        return ""
    pairs = figures.counted(controls.grader_twins, "pair")
    return (
        f"In {figures.percent(controls.grader_twin_rate)} of {pairs}, the judge accepted a found bug on its "
        "change and rejected the same finding on the repaired twin."
    )


def details(summary: Summary) -> Iterator[tuple[str, str]]:
    """Yield a heading and a text for each further fact about a run's grades."""
    if summary.grades is None:
        return
    if summary.is_graded and summary.repeats:
        yield "Repeats", f"{summary.repeats:,}, which count as noise whatever their grade"
    if summary.is_graded and summary.quiet_prs:
        yield "Also counted", f"{quiet_pulls(summary)}, in the useful rate and the noise only"
    yield "Grader", grader_check(summary)
    if twins := grader_twins(summary):
        yield "Grader on twins", twins.removesuffix(".")


def headings(nouns: Nouns) -> tuple[str, ...]:
    """Return the headings of a table that sets graded runs side by side. `cells` gives its rows."""
    return "Useful rate", "95% interval", f"Noise/{nouns.pull.one}", "95% interval", "With unsure", "Grades"


def cells(run: GradedRun) -> tuple[str, ...]:
    """Return a run's row in a table of graded runs."""
    has_noise = is_noise_shown(run)
    return (
        useful_text(run) + doubt(run),
        figures.interval(run.useful_rate_ci if is_useful_shown(run) else None),
        noise_text(run),
        amount_interval(run.noise_per_pr_ci if has_noise else None),
        amount(run.noise_upper if has_noise else None),
        FAILED_CHECK if failed_check(run) else counted(run),
    )
