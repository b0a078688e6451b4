"""A quiet pull request is one on which no person commented. Only `evalkit prep --task pr` prepares it."""

import pytest

from evalkit.persona.pipeline.job_builder import prep_job
from evalkit.persona.prep import zone
from evalkit.persona.settings import PersonaSettings
from evalkit.settings import flag
from tests.support.cli import evalkit_json
from tests.support.datasets import PATCH, pull, remark, write_dataset
from tests.support.github import COMMIT, comment
from tests.support.runs import read_lines
from tests.support.whole import finding, prints

LAST_PATCH = f"{PATCH}\n+last = AcmeWidgets()"


@pytest.fixture(params=["dataset", "github"])
def source(request, github, tmp_path):
    """Settings for three PRs: alice commented on 1, nobody on 2, and only a bot and the author on 3."""
    logins = {1: ["alice"], 2: [], 3: ["lint[bot]", "dave"]}
    if request.param == "github":
        diffs = {COMMIT: {"src/load.py": PATCH}, "last": {"src/load.py": LAST_PATCH}}
        for number, writers in logins.items():
            comments = [comment(login, "Hm.") for login in writers]
            github.add_pull("acme/widgets", number, comments, diffs=diffs, head={"sha": "last"})
        return {"repo": "acme/widgets", "reviewer": "all", "prs": "1 2 3", "github_url": github.url}
    revisions = [
        {"commit": commit, "files": [{"filename": "src/load.py", "patch": patch}]}
        for commit, patch in (("c1", PATCH), ("last", LAST_PATCH))
    ]
    pulls = (
        pull(number, [remark(reviewer=login) for login in writers], revisions=revisions)
        for number, writers in logins.items()
    )
    return {"dataset": write_dataset(tmp_path, *pulls), "prs": "1 2 3"}


@pytest.fixture
def prepare(source, tmp_path):
    def run(*, keep_quiet):
        job = prep_job(PersonaSettings(**source, task="pr", outdir=tmp_path))
        return zone.run(job.replace(keep_quiet=keep_quiet))

    return run


def test_only_a_quiet_pr_shows_its_last_revision_and_its_truth_is_empty(prepare, tmp_path):
    assert [(pull.pr, pull.comments) for pull in prepare(keep_quiet=True).pulls] == [(1, 1), (2, 0), (3, 0)]
    assert "+last" not in (tmp_path / "blind/widgets-1.pull.jsonl").read_text()
    for number in (2, 3):
        [diff] = read_lines(tmp_path / f"blind/widgets-{number}.pull.jsonl")
        assert "+last = " in diff["files"][0]["patch"]
        assert "Acme" not in diff["files"][0]["patch"]
        assert (tmp_path / f"truth/widgets-{number}.jsonl").read_text() == ""
    assert all(pull.reused for pull in prepare(keep_quiet=True).pulls)


def test_a_run_skips_quiet_prs_and_prep_takes_them_in_either_order(prepare, github):
    assert list(prepare(keep_quiet=False).skipped) == [2, 3]
    github.requests.clear()
    assert [pull.pr for pull in prepare(keep_quiet=True).pulls] == [1, 2, 3]
    assert list(prepare(keep_quiet=False).skipped) == [2, 3]
    assert github.requests == []


@pytest.mark.slow
def test_a_quiet_pr_is_reviewed_and_judged_with_a_null_recall(source, tmp_path):
    def run(*words):
        return evalkit_json(*words, cwd=tmp_path)

    flags = [word for name, value in source.items() for word in (flag(name), value)] + ["--task", "pr"]
    reviewer = "--review-cmd", prints(finding(1, line=2, path="src/load.py"))
    judge = "--judge-model", "overlap"
    assert [pull["pr"] for pull in run("prep", *flags)["pulls"]] == [1, 2, 3]
    reviewed = run("review", "blind/widgets-2.pull.jsonl", "reviews.jsonl", *reviewer)
    assert (reviewed["hunks"], reviewed["failed"]) == (1, 0)
    summary = run("judge", "reviews.jsonl", "truth/widgets-2.jsonl", "scores.jsonl", *judge)
    assert (summary["comments"], summary["recall"], summary["precision"]) == (0, None, None)

    evaluated = run("persona-eval", *flags, *reviewer, *judge, "--outdir", ".")
    assert [tally["pr"] for tally in evaluated["per_pr"]] == [1]
