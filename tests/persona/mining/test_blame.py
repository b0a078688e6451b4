import pytest

from evalkit.persona.mining import blame
from tests.support.histories import BUGGY, DAY, FIXED, pairs


@pytest.fixture
def why_not(repo, mined):
    """Return why blame gave no bug. A named one keeps the dataset from being empty."""
    repo.bug("other.py")

    def reason():
        report, _ = mined()
        assert report.by_evidence["blame"] == 0
        [why] = report.dropped
        return why

    return reason


def test_blame_looks_past_white_space_comments_and_tests(repo, mined):
    repo.add("Begin", {"stats.py": "# Means\nimport os\n"})
    culprit = repo.add("Add a mean", {"stats.py": f"# Means\nimport os\n{BUGGY}"})
    repo.add("Use tabs", {"stats.py": f"# Means\nimport os\n{BUGGY}".replace("    ", "\t")})
    fix = repo.add("Fix the mean", {"stats.py": FIXED.replace("    ", "\t"), "tests/a.py": "check()\n" * 50})
    _, lines = mined()
    assert pairs(lines) == [(culprit, fix)]
    assert [(bug["evidence"], bug["line"]) for bug in lines[0]["comments"]] == [("blame", 5)]


def test_blame_alone_reads_no_culprit_from_a_message_and_shows_none(repo, mined):
    culprit = repo.add("Add a mean", {"stats.py": BUGGY})
    fix = repo.add(f"Fix the mean\n\nFixes: {repo.root}", {"stats.py": FIXED})
    assert pairs(mined()[1]) == [(repo.root, fix)]
    _, lines = mined(evidence="blame")
    assert (pairs(lines), lines[0]["comments"][0]["body"]) == ([(culprit, fix)], "Fix the mean")


@pytest.mark.parametrize(
    ("files", "after", "why"),
    [
        ({"README.md": "Mean\n"}, DAY, "blame_no_product_code"),
        ({"stats.py": FIXED + "x = 1\n" * 29}, DAY, "blame_large_fix"),
        ({"stats.py": f"{BUGGY}x = 1\n"}, DAY, "blame_no_lines"),
        ({"stats.py": FIXED}, 366 * DAY, "blame_old_culprit"),
        ({"stats.py": FIXED, "main.py": "run()\n"}, DAY, "blame_several_commits"),
        ({"main.py": "run()\n"}, DAY, "blame_large_culprit"),
    ],
)
def test_blame_gives_no_answer_where_it_is_unsure(repo, why_not, files, after, why):
    repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add("Fix the mean", files, after=after)
    assert why_not() == why


def test_blame_looks_back_only_so_many_commits(repo, why_not, monkeypatch):
    monkeypatch.setattr(blame, "CULPRIT_COMMITS", 1)
    repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add("Go on", {"main.py": "run()\n"})
    repo.add("Fix the mean", {"stats.py": FIXED})
    assert why_not() == "blame_old_culprit"


def test_a_commit_that_edited_another_part_of_the_line_is_no_culprit(repo, why_not):
    repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add("Rename", {"stats.py": BUGGY.replace("total", "whole")})
    repo.add("Fix the mean", {"stats.py": FIXED.replace("total", "whole")})
    assert why_not() == "blame_not_written"


def test_a_commit_that_moved_the_line_is_no_culprit(repo, why_not):
    rest = "".join(f"value_{n} = compute({n})\n" for n in range(20))
    repo.add("Add a mean", {"all.py": BUGGY + rest})
    repo.add("Split", {"all.py": rest, "stats.py": BUGGY})
    repo.add("Fix the mean", {"stats.py": FIXED})
    assert why_not() == "blame_not_written"
