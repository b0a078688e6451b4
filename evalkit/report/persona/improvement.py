"""What `persona improve` did, for a terminal."""

from evalkit.persona.improve.results import Improved
from evalkit.persona.tasks import TASKS
from evalkit.report.render import figures
from evalkit.report.render.settings import spending
from evalkit.report.render.terminal import command, print_caveats, print_lead, print_table, retrying, say
from evalkit.terminal import console

_VERDICTS = {
    "better": "The new persona is better on the test PRs.",
    "worse": "The new persona is worse on the test PRs.",
    "cannot tell": "Cannot tell whether the new persona is better.",
}


def print_improved(found: Improved, *, fresh: bool = False) -> None:
    """Print whether the new persona is better, its diff, and what the search did."""
    out, has_findings = console(), TASKS[found.task].has_findings
    if found.failed_calls:
        failed = figures.counted(found.failed_calls, "call")
        print_lead(out, f"Incomplete: {failed} failed in the test.", (), retrying(fresh))
    elif found.changed:
        print_lead(out, _VERDICTS[found.verdict], [_difference(found)], _next_step(found))
    else:
        step = "a larger --budget" if found.ended_by == "budget" else "another writer, or more PRs"
        print_lead(out, "No candidate beat the persona on dev.", (), f"keep it as it is, or try {step}.")
    rows = [
        (
            name,
            figures.at_least(recall, found.failed_calls)
            + (", not credible" if version.credible is False else ""),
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
        ("", "Test recall", "Precision" if has_findings else "False alarms", "Dev recall", "Characters"),
        rows,
    )
    say(out)
    for line in found.diff.splitlines():
        say(out, line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1]))
    say(out, "\n" * found.changed + _search(found))
    print_caveats(out, found.warnings, ())
    say(out, f"\nWrote {found.out}. Its source_prs has train and dev, so a test on those is refused.")


def _next_step(found: Improved) -> str:
    comparing = command("compare", found.old.folder, found.new.folder)
    verdicts = {found.verdict, found.precision and found.precision.verdict}
    if "worse" in verdicts or found.new.credible is False:
        return f"keep the old persona. See what the new one gained and lost: {comparing}"
    if found.verdict == "better":
        return f"read the diff below, then use {found.out}. See what it gained: {comparing}"
    return f"keep the old persona, unless the diff below or its gains persuade you: {comparing}"


def _difference(found: Improved) -> str:
    text = (
        f"Recall moved by {figures.signed_points(found.difference)} (95% interval "
        f"{figures.points_interval(found.difference_ci)}) on the latest {len(found.splits['test'])} PRs."
    )
    if found.precision and found.precision.difference is not None:
        moved = figures.signed_points(found.precision.difference)
        text += f" Precision moved by {moved}: {found.precision.verdict}."
    if found.more_prs:
        text += (
            f" About {figures.counted(found.more_prs, 'more PR')} in the test would settle it, if it is real."
        )
    return text


def _search(found: Improved) -> str:
    dropped = ", ".join(f"{count:,} {why}" for why, count in found.proposed.items() if why != "reviewed")
    ending = (
        "the rest would not try another" if found.ended_by == "budget" else "the search had stopped gaining"
    )
    return (
        f"Rewrites: {sum(found.proposed.values()):,}, from {len(found.splits['train'])} PRs of train"
        f"{f' (thrown away: {dropped})' if dropped else ''}. "
        f"{found.on_dev:,} gained there, and went on to the {len(found.splits['dev'])} of dev.\n"
        f"Budget: {found.budget_used:,} of {found.budget:,} calls; {ending}.\n"
        f"Calls, with the judge and the test: {spending(found.calls, found.cost)}."
    )
