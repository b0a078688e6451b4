"""Made-up records of graded runs. Their figures are worked out from their findings, as in a real run."""

from evalkit.persona.judge.grading.figures import grade_figures
from evalkit.persona.records.lines import CommentPlace, FilePatch
from evalkit.persona.records.results import JudgeCheck, JudgedFinding, ReviewedRevision
from tests.support.bug_records import bug_run
from tests.support.report_records import persona_run, score

EACH = ("wrong", "bug repeat", "unsure", "nit", "bug", "old", "improvement")
GOOD = ("bug", "bug", "improvement")
NOISY = ("bug", "nit", "nit", "wrong", "old", "nit")
PATCH = "\n".join(["@@ -0,0 +1,60 @@", *(f"+code_{n}" for n in range(1, 61))])
CHECK = JudgeCheck(right=13, pairs=14, needed=12)


def _finding(pr, number, told):
    grade, *marks = told.split()
    return JudgedFinding(
        path="a.py",
        line=20 + number % 40,
        body=f"finding-{pr}-{number}.",
        status="unmatched",
        comments=(),
        reason="No comment is near.",
        grade=grade,
        grade_reason=f"because-{pr}-{number}.",
        repeat="repeat" in marks,
    )


def graded_run(grades=EACH, *, commented=2, quiet=1, matched=True, distant=False, **summary):
    """Each PR, from 100 on, has findings with these grades. A commented one has one comment, on a.py:10.

    With `matched`, one more finding earned that comment. With `distant`, it did so from b.py:50.
    """
    scores, revisions = [], []
    for pr in range(100, 100 + commented + quiet):
        findings, is_quiet = [_finding(pr, *told) for told in enumerate(grades)], pr >= 100 + commented
        if not is_quiet:
            place = CommentPlace(revision=0, commit="abc", lines=(10, 10), created_at=None, in_diff=True)
            own = {"repo": "acme/api", "pr": pr, "path": "a.py", "diff_hunk": "@@ -0,0 +10 @@\n+code_10"}
            status, review_place = "matched" if matched else "missed", "b.py:50" * distant
            scores.append(score(0, status, **own, place=place, review_place=review_place))
        if matched and not is_quiet:
            where = {"path": "b.py", "line": 50} if distant else {"line": 10}
            grade = "ungraded" if set(grades) == {"ungraded"} else "nit"
            findings.append(_finding(pr, 99, grade).replace(status="matched", comments=(0,), **where))
        revisions.append(
            ReviewedRevision(
                repo="acme/api",
                pr=pr,
                revision=0,
                commit="abc",
                files=[FilePatch(path=path, patch=PATCH) for path in ("a.py", "b.py")],
                lines_left_out=0,
                findings=findings,
                over_budget=0,
                parts=1,
                error=None,
                quiet=is_quiet,
            )
        )
    names = {name: summary.pop(name) for name in ("run", "persona") if name in summary}
    found = commented * (len(grades) + matched)
    run = persona_run(
        scores,
        **names,
        task="pr",
        credible=True if commented else None,
        findings=found,
        findings_matched=commented * matched,
        findings_per_pr=found / commented if commented else None,
        max_findings=10,
        notices=(),
    )
    return _with_figures(run.replace(revisions=tuple(revisions)), summary)


def graded_bug_run(**summary):
    """The findings that found a bug are graded `bug`, and the others `nit`."""
    run = bug_run(credible=True)
    revisions = tuple(
        revision.replace(
            findings=tuple(
                finding.replace(grade="bug" if finding.match else "nit", grade_reason="because.")
                for finding in revision.findings
            )
        )
        for revision in run.revisions
    )
    controls = run.summary.controls.replace(grader_twin_rate=0.5, grader_twins=2)
    return _with_figures(
        run.replace(revisions=revisions, summary=run.summary.replace(controls=controls)), summary
    )


def _with_figures(run, changes):
    figures = grade_figures({str(revision.pr): [revision] for revision in run.revisions})
    summary = run.summary.replace(
        **dict(figures.replace(useful_credible=bool(figures.useful))),
        failed_calls=figures.grades.ungraded,
        judge=run.summary.judge.replace(grader="9" * 64, grader_check=CHECK),
        controls=run.summary.controls.replace(
            floor_useful_rate=0.04, floor_findings=24, false_alarm_rate=None, decoys=0
        ),
    )
    return run.replace(summary=summary.replace(**changes))


def failed_grader_run(**changes):
    """Its judge failed the grader's check, and so was asked nothing."""
    missing = dict.fromkeys(("useful", "useful_rate", "useful_rate_ci", "noise_per_pr", "noise_per_pr_ci"))
    run = graded_run(["ungraded"] * 3, **missing, useful_credible=False, failed_calls=0, **changes)
    summary = run.summary.replace(
        judge=run.summary.judge.replace(grader_check=CHECK.replace(right=7, fault="7 of 14 were right")),
        controls=run.summary.controls.replace(floor_useful_rate=None, floor_findings=0),
    )
    return run.replace(summary=summary)
