"""Made-up records of runs on shipped bugs, for testing what is drawn from them."""

from evalkit.persona.records import results
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.lines import CommentPlace, FilePatch
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision, ScoredBug, TwinScore
from evalkit.stats.proportions import bounded_share_interval, share
from tests.support.report_records import persona_run, score, whole_run

BUGS = ("matched", "missed", "missed", "uncatchable", "not substantive", "matched")
FIX = "--- a/a.py\n+++ b/a.py\n@@ -10,1 +10,1 @@\n-code_10\n+mended_10"
PATCH = "\n".join(["@@ -0,0 +1,30 @@", *(f"+code_{n}" for n in range(1, 31))])


def change_id(number):
    """It has only digits, as one commit's id in 300 has, and so could be taken for a PR's number."""
    return str(804083840000 + number)


def bug(number, status, **changes):
    """Each has a change of its own. Bug 1 is reported on its twin, and bug 2 has no place and no twin."""
    said = Finding(path="a.py", line=3, body=f"twin-review-{number}.")
    twin = TwinScore(
        match=number == 1,
        review=said.body,
        reason=f"twin-reason-{number}.",
        findings=(said, said.replace(body="Another on the twin.")),
    )
    lines = None if number == 2 else (10, 10)
    fields = {
        "id": 0,
        "repo": "acme/api",
        "pr": change_id(number),
        "body": f"subject-{number}.\n\nbody-{number}.",
        "url": None,
        "path": lines and "a.py",
        "diff_hunk": lines and "@@ -0,0 +10 @@\n+code_10",
        "place": CommentPlace(revision=0, commit="abc", lines=lines, created_at=None, in_diff=True),
        "bug": ScoredBug(
            fix=f"f1{number:038}",
            fix_patch=FIX,
            evidence=("named", "revert", "blame")[number % 3],
            change_lines=(20, 21, 401)[number // 2 % 3],
            review_place="a.py:12",
            twin=twin if lines and status != "not substantive" else None,
        ),
    }
    return score(number, status, **fields | changes)


def _revision(item):
    findings = [
        JudgedFinding(
            path="a.py",
            line=12,
            body=item.review,
            status="matched" if item.match else "unmatched",
            comments=(item.id,) if item.match else (),
            reason=item.reason,
        ),
        JudgedFinding(path="a.py", line=25, body="Another.", status="unmatched", comments=(), reason="why"),
    ]
    return ReviewedRevision(
        repo=item.repo,
        pr=item.pr,
        revision=0,
        commit="abc",
        files=[FilePatch(path="a.py", patch=PATCH)],
        lines_left_out=0,
        findings=findings,
        over_budget=0,
        parts=1,
        error=None,
    )


def _recall(scores, origin):
    own = [item for item in scores if item.substantive and item.origin == origin]
    outcomes = [item.match for item in own]
    return results.OriginRecall(
        matched=outcomes.count(True),
        substantive=len(own),
        recall=share(outcomes.count(True), len(own)),
        recall_ci=bounded_share_interval(outcomes, [item.pr for item in own]),
    )


def bug_run(statuses=BUGS, *, comments=False, task="pr", **changes):
    """Each of `statuses` is a status or a whole Score. With `comments`, it also has those of `whole_run`."""
    bugs = [bug(n, given) if isinstance(given, str) else given for n, given in enumerate(statuses)]
    if task == "hunk":
        bugs = [item.replace(place=None, bug=item.bug.replace(twin=None)) for item in bugs]
    other = whole_run() if comments else persona_run(())
    scores = [*bugs, *other.scores]
    run = persona_run(scores, decoys=task == "hunk", **changes).replace(reviewer="all")
    twins = [item.bug.twin.match for item in bugs if item.bug.twin]
    summary = run.summary.replace(
        by_origin=results.ByOrigin(bug=_recall(scores, "bug"), comment=_recall(scores, "comment")),
        controls=run.summary.controls.replace(twins=len(twins), twin_recall=share(sum(twins), len(twins))),
        per_pr=tuple(pull.replace(repo=run.repo) for pull in run.summary.per_pr),
        notices=changes.get("notices", ()),
    )
    if task == "hunk":
        return run.replace(summary=summary, decoys=tuple(d.replace(pr=change_id(0)) for d in run.decoys))
    revisions = (*{item.pr: _revision(item) for item in bugs}.values(), *other.revisions)
    outcomes = [finding.match for revision in revisions for finding in revision.findings]
    summary = summary.replace(
        task="pr",
        controls=summary.controls.replace(false_alarm_rate=None, decoys=0),
        findings=len(outcomes),
        findings_matched=outcomes.count(True),
        precision=share(outcomes.count(True), len(outcomes)),
        findings_per_pr=2,
        max_findings=10,
    )
    return run.replace(summary=summary, revisions=revisions)
