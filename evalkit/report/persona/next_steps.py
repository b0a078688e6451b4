"""The one thing to do after a run or a comparison, by its outcome."""

from pathlib import Path

from evalkit.notices import with_code
from evalkit.persona.compare.comparison import Comparison, is_less_isolated
from evalkit.persona.records.labels import LabelFigures
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import EXAMPLE_REVIEWER, OVERLAP_JUDGED, Summary
from evalkit.report.persona.differences import names_of
from evalkit.report.persona.run_wording import prs_counted
from evalkit.report.render.terminal import command, retrying

_FEW_PRS = 10
_MINE = "evalkit dataset mine CLONE --out FILE"


def is_example(summary: Summary) -> bool:
    """Return whether the run's reviewer is the example's."""
    return bool(with_code(summary.notices, EXAMPLE_REVIEWER.code))


def after_run(summary: Summary, folder: Path | None, *, fresh: bool = False) -> str:
    """Return the next step after a run. `folder` is None if one PR was judged by itself."""
    if summary.failed_calls or summary.unscored:
        return retrying(fresh)
    nouns = nouns_of(summary)
    if not (summary.substantive or nouns.has_comments):
        if summary.judge.baseline and folder:
            rescoring = command("judge", folder, "--judge-model", "MODEL")
            return f"only a judge model can confirm these bugs, so rescore with one: {rescoring}"
        return f"{nouns.add_more}: {_MINE} --append"
    if not summary.substantive:
        return "add PRs, or pick a reviewer who comments more: evalkit persona reviewers --repo OWNER/NAME"
    if folder is None:
        pulls = nouns.pull.many
        return f"score several {pulls} in one run, for an interval and a report: evalkit persona-eval --help"
    if summary.labels:
        return _after_labels(summary.labels, folder)
    model = summary.model and (summary.model.gateway or summary.model)
    if is_example(summary) and summary.credible is not False:
        if nouns.has_bugs:
            return f"this was the example. Start on your own bugs: {_MINE}"
        return "this was the example. Start on your own PRs: evalkit persona reviewers --repo OWNER/NAME"
    if model and model.name == "llama:demo":
        return "llama:demo only shows that the pipeline works. Run again with a model of 7B or more."
    if (summary.judge.baseline or summary.judge.name == "llama:demo") and not is_example(summary):
        rescoring = command("judge", folder, "--judge-model", "MODEL")
        return f"{summary.judge.name} is only a stand-in, so rescore with a real judge: {rescoring}"
    if summary.credible is False:
        return f"do not use this figure. Read what the reviewer said: {command('report', folder, '--open')}"
    if summary.credible is None:
        return "run again with --controls basic, to learn whether this recall was earned."
    if prs_counted(summary) < _FEW_PRS:
        few = f"fewer than {_FEW_PRS} {nouns.pull.many} say little."
        if nouns.has_comments:
            return f"{few} Run again on more, such as with --last 30."
        return f"{few} Run again on more, or {nouns.add_more}: {_MINE} --append"
    what = "what it missed" if summary.matched < summary.substantive else "what the judge matched"
    return f"read {what}, and why: {command('report', folder, '--open')}"


def _after_labels(labels: LabelFigures, folder: Path) -> str:
    if labels.left:
        return f"more labels leave less to the judge: {command('label', folder, '--open')}"
    return f"read the result: {command('report', folder, '--open')}"


def after_comparison(comparison: Comparison, runs: tuple[str, str]) -> str:
    """Return the next step after a comparison. `runs` are the two runs as the user named them."""
    before, after = names_of(comparison)
    precision, page = comparison.precision, command("compare", *runs, "--out", "compare.html")
    nouns = nouns_of(comparison)
    verdicts = {comparison.verdict, precision.verdict if precision and nouns.has_comments else "cannot tell"}
    by_origin = {change.verdict for change in comparison.by_origin.values()} if nouns.has_bugs else set()
    if comparison.unscored or (precision and precision.unscored):
        return "run each evaluation again, which retries only its failed calls. Then compare again."
    if comparison.b.credible is False:
        return f"do not adopt {after}, which is not credible. See what it said: {page}"
    if verdicts >= {"better", "worse"}:
        return f"weigh the {nouns.truth.many} {nouns.found} against the noise: {page}"
    if "worse" in by_origin and "better" in verdicts | by_origin:
        return f"weigh what {after} gained against what it lost, on bugs and on comments: {page}"
    verdicts |= by_origin & {"worse"}
    for verdict, name, leader, other in (
        ("better", after, comparison.b, comparison.a),
        ("worse", before, comparison.a, comparison.b),
    ):
        if verdict in verdicts and is_less_isolated(leader.isolation, other.isolation):
            return (
                f"{name} leads, but it is labelled {leader.isolation} and may have seen the answers. "
                "Run it in the sandbox, with --review-cmd, before you choose it."
            )
    if "better" in verdicts and comparison.prs < _FEW_PRS:
        pulls = nouns.pull.counted(comparison.prs)
        return f"{after} leads, but {pulls} say little. Run both on {_FEW_PRS} or more."
    if "worse" in verdicts:
        return f"keep {before}. See what {after} lost: {page}"
    if "better" in verdicts and with_code(comparison.notices, OVERLAP_JUDGED.code):
        rescoring = command("judge", runs[1], "--judge-model", "MODEL")
        return f"adopt {after} if a real judge agrees. Rescore both runs, each like this: {rescoring}"
    if "better" in verdicts:
        return f"adopt {after}, and hold later changes to it: {command('baseline', comparison.b.run)}"
    pull, count = nouns.pull, comparison.more_prs
    more = f"about {pull.counted(count, 'more')}" if count else f"more {pull.many}"
    if comparison.substantive and not (comparison.gained or comparison.lost):
        return f"both matched the same {nouns.truth.many}, so keep {before}, or run both on {more}."
    return f"run both on {more}. If there is a real difference, that should show it."
