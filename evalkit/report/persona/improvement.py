"""What `persona improve` did, for a terminal."""

from collections.abc import Callable

from evalkit.persona.improve.results import Improved, Tested
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.tasks import TASKS
from evalkit.report.render import figures
from evalkit.report.render.settings import spending
from evalkit.report.render.terminal import command, print_caveats, print_lead, print_table, retrying, say
from evalkit.terminal import console

_VERDICTS = {
    "better": "The new persona is better on the test {}.",
    "worse": "The new persona is worse on the test {}.",
    "cannot tell": "Cannot tell whether the new persona is better.",
}


def print_improved(found: Improved, *, fresh: bool = False) -> None:
    """Print whether the new persona is better, its diff, and what the search did."""
    out, has_findings = console(), TASKS[found.task].has_findings
    nouns = nouns_of(found)
    if found.failed_calls:
        failed = figures.counted(found.failed_calls, "call")
        print_lead(out, f"Incomplete: {failed} failed in the test.", (), retrying(fresh))
    elif found.changed:
        print_lead(
            out, _VERDICTS[found.verdict].format(nouns.pull.many), [_difference(found)], _next_step(found)
        )
    else:
        step = (
            "a larger --budget"
            if found.ended_by == "budget"
            else f"another writer, or more {nouns.pull.many}"
        )
        print_lead(out, "No candidate beat the persona on dev.", (), f"keep it as it is, or try {step}.")
    more = _bug_columns(found)
    rows = [
        (
            name,
            figures.at_least(recall, found.failed_calls)
            + (", not credible" if version.credible is False else ""),
            *(column(version) for column in more.values()),
            figures.so_far(version.precision, found.failed_calls)
            if has_findings
            else figures.percent(version.false_alarm_rate),
            figures.percent(version.dev_recall),
            f"{version.characters:,}",
        )
        for name, recall, version in (("Before", found.before, found.old), ("After", found.after, found.new))
    ]
    print_table(
        out,
        (
            "",
            "Test recall",
            *more,
            "Precision" if has_findings else "False alarms",
            "Dev recall",
            "Characters",
        ),
        rows,
    )
    if has_findings and not nouns.has_comments:
        say(out, nouns.unmatched, "dim")
    say(out)
    for line in found.diff.splitlines():
        say(out, line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1]))
    say(out, "\n" * found.changed + _search(found))
    print_caveats(out, found.warnings, ())
    say(out, f"\nWrote {found.out}. Its source_prs has train and dev, so a test on those is refused.")


def _bug_columns(found: Improved) -> dict[str, Callable[[Tested], str]]:
    """Return the columns that only a search with bugs has, each with the function that fills it."""
    columns: dict[str, Callable[[Tested], str]] = {}
    if found.old.bug_recall is not None and found.old.comment_recall is not None:
        columns["On bugs"] = lambda version: figures.at_least(version.bug_recall, found.failed_calls)
        columns["On comments"] = lambda version: figures.at_least(version.comment_recall, found.failed_calls)
    if found.old.twin_recall is not None:
        columns["Twin recall"] = lambda version: figures.percent(version.twin_recall)
    return columns


def _next_step(found: Improved) -> str:
    comparing = command("compare", found.old.folder, found.new.folder)
    verdicts = {found.verdict, nouns_of(found).has_comments and found.precision and found.precision.verdict}
    if "worse" in verdicts or found.new.credible is False:
        return f"keep the old persona. See what the new one gained and lost: {comparing}"
    if found.verdict == "better":
        return f"read the diff below, then use {found.out}. See what it gained: {comparing}"
    return f"keep the old persona, unless the diff below or its gains persuade you: {comparing}"


def _difference(found: Improved) -> str:
    nouns = nouns_of(found)
    text = (
        f"Recall moved by {figures.signed_points(found.difference)} (95% interval "
        f"{figures.points_interval(found.difference_ci)}) on the latest {len(found.splits['test'])} "
        f"{nouns.pull.many}."
    )
    if nouns.has_comments and found.precision and found.precision.difference is not None:
        moved = figures.signed_points(found.precision.difference)
        text += f" Precision moved by {moved}: {found.precision.verdict}."
    if found.more_prs:
        text += (
            f" About {nouns.pull.counted(found.more_prs, 'more')} in the test would settle it, if it is real."
        )
    return text


def _search(found: Improved) -> str:
    dropped = ", ".join(f"{count:,} {why}" for why, count in found.proposed.items() if why != "reviewed")
    ending = (
        "the rest would not try another" if found.ended_by == "budget" else "the search had stopped gaining"
    )
    return (
        f"Rewrites: {sum(found.proposed.values()):,}, from {len(found.splits['train'])} "
        f"{nouns_of(found).pull.many} of train"
        f"{f' (thrown away: {dropped})' if dropped else ''}. "
        f"{found.on_dev:,} gained there, and went on to the {len(found.splits['dev'])} of dev.\n"
        f"Budget: {found.budget_used:,} of {found.budget:,} calls; {ending}.\n"
        f"Calls, with the judge and the test: {spending(found.calls, found.cost)}."
    )
