"""A repository's reviewers and an extracted persona, for a terminal. Each ends with the next command."""

import shlex
from typing import TYPE_CHECKING

from evalkit.persona.formats.jobs import Selection
from evalkit.report.render import figures
from evalkit.report.render.sentences import say
from evalkit.report.render.settings import spending
from evalkit.report.render.tables import print_table
from evalkit.terminal import console

if TYPE_CHECKING:
    from evalkit.models.spec import ModelSpec
    from evalkit.persona.authoring.extraction import Extracted
    from evalkit.persona.authoring.reviewers import Reviewers

_ROWS = 25


def source_flags(selection: Selection) -> list[str]:
    if not (repository := selection.repository):
        return [
            "--dataset",
            str(selection.dataset),
            *(["--repo", ",".join(selection.repos)] if selection.repos else []),
        ]
    name = f"https://{repository.host}/{repository}" if repository.host else str(repository)
    return ["--repo", name, *(["--github-url", selection.github_url] if selection.github_url else [])]


def print_reviewers(found: "Reviewers", flags: list[str]) -> None:
    out = console()
    say(
        out,
        f"Top-level comments on others' pull requests, among the latest {found.read:,} comments "
        f"in {found.repo}{f' (since {found.since})' if found.since else ''}:\n",
    )
    for heading, listed in (("Reviewer", found.reviewers), ("Bot", found.bots)):
        rows = [(one.login, one.comments, one.prs, one.latest or figures.NO_FIGURE) for one in listed[:_ROWS]]
        if rows:
            print_table(out, (heading, "Comments", "PRs", "Latest"), rows, left=(0, 3))
            say(out, f"and {len(listed) - _ROWS} more, which --json lists\n" if len(listed) > _ROWS else "")
    if found.bots:
        whose = [] if "--dataset" in flags else ["--last", "30"]
        command = ["evalkit", "persona-eval", *flags, *whose, "--posted-by", found.bots[0].login]
        say(out, f"To score a bot against the people:\n  {shlex.join(command)} --judge-model MODEL\n")
    command = ["evalkit", "persona", "extract", *flags, "--reviewer", found.reviewers[0].login]
    say(
        out,
        f"Next, write a persona with a MODEL such as ollama:NAME:\n  {shlex.join(command)} --model MODEL",
    )


def print_extracted(extracted: "Extracted", model: "ModelSpec", flags: list[str]) -> None:
    out = console()
    say(
        out,
        f"Wrote {extracted.out} from {extracted.comments} comments by {extracted.reviewer} on "
        f"{len(extracted.source_prs)} pull requests"
        + (
            f", {extracted.since} to before {extracted.before:%Y-%m-%d}."
            if extracted.since and extracted.before
            else "."
        ),
    )
    say(out, f"Calls: {spending(extracted.calls, extracted.cost)}")
    if extracted.later or extracted.edited:
        say(
            out,
            f"Left out, though on earlier pull requests: {extracted.later} written after that, "
            f"{extracted.edited} edited after that.",
        )
    if not extracted.last:
        say(
            out,
            "\nNo reviewed and merged pull request is left to test on. "
            "For a score, pass an earlier --before.",
        )
        return
    # A command that ran on the host may well need the network, which a reviewer does not get.
    reviewing = "MODEL" if model.kind == "command" else model.name
    command = ["evalkit", "persona-eval", *flags, "--reviewer", extracted.reviewer]
    command += ["--last", str(extracted.last), "--persona", str(extracted.out)]
    command += ["--review-model", reviewing, "--judge-model", "overlap"]
    say(
        out,
        "\nRead and edit it, then score it on later pull requests (overlap is a rough judge; a model is "
        f"better):\n  {shlex.join(command)}",
    )
