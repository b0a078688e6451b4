"""A dataset, built or described, for a terminal."""

from typing import TYPE_CHECKING

from evalkit.persona.analysis.contents import LOST_SHARE, Contents
from evalkit.persona.sources.placing import in_brief
from evalkit.report.render.figures import counted
from evalkit.report.render.sentences import command, print_caveats, say
from evalkit.report.render.tables import print_table
from evalkit.terminal import console

if TYPE_CHECKING:
    from evalkit.persona.authoring.freezing import Frozen

_ROWS = 15


def print_contents(contents: Contents) -> None:
    out = console()
    say(out, f"{counted(contents.prs, 'PR')} with {counted(contents.comments, 'comment')}", "bold")
    for heading, counts in (("Repository", contents.repos), ("Reviewer", contents.reviewers)):
        say(out)
        rows = [(one.name or "(not named)", f"{one.prs:,}", f"{one.comments:,}") for one in counts[:_ROWS]]
        print_table(out, (heading, "PRs", "Comments"), rows)
        if len(counts) > _ROWS:
            say(out, f"and {len(counts) - _ROWS:,} more, which --json lists")
    say(out, f"\n{_reach(contents)}", "bold")
    notes = {
        "Triaged in the file": contents.triaged,
        "Substantive, of those": contents.substantive,
        "Not triaged, and taken as substantive here": contents.comments - contents.triaged,
        "Without a revision, so with no context": contents.without_context,
        "Comments of authors, bots and others, which are not counted": contents.other_comments,
    }
    print_caveats(out, in_brief(contents.warnings), [f"{what}: {n:,}." for what, n in notes.items() if n])


def _reach(contents: Contents) -> str:
    if contents.smallest_gain is None:
        return "These are too few to show any gain: compare would always answer that it cannot tell. Add PRs."
    found = f"The smallest gain that compare can show is {contents.smallest_gain * 100:.1f} points, at best."
    if (gain := contents.smallest_gain_with_losses) is None:
        return found
    return f"{found} If the better run also loses {LOST_SHARE:.0%} of the comments, it is {gain * 100:.1f}."


def print_frozen(frozen: "Frozen") -> None:
    out = console()
    triaged = f", {frozen.triaged:,} of them triaged" if frozen.triaged else ""
    say(
        out,
        f"Added {counted(len(frozen.prs), 'PR')} of {frozen.repo} to {frozen.out}, "
        f"with {counted(frozen.comments, 'comment')}{triaged}.",
    )
    for what, prs in (
        ("Already there, and unchanged", frozen.already_there),
        ("No comments", frozen.skipped),
    ):
        if prs:
            say(out, f"{what}: {' '.join(map(str, prs))}")
    say(
        out,
        "It holds real names, comments and code. Keep it from the model under test.\n\n"
        f"Next: {command('dataset', 'show', frozen.out)}",
    )
