"""What a reviewer prints, through a whole run."""

import re
from pathlib import Path

import pytest

from tests.support.repos import Repo
from tests.support.whole import comment, finding, prints, pull

pytestmark = pytest.mark.slow


def test_a_path_under_the_repository_s_folder_is_never_cut_further(team):
    comments = [comment(1), comment(2, path="src/b.py")]
    findings = finding(1, path="/home/dev/widgets/old/src/a.py"), finding(2, path="b.py")
    ran = team.run(pull(1, comments), broker_cmd=prints(*findings))
    filed = team.run(pull(1, comments), outdir="filed", findings=findings)
    assert [[score.match for score in result.scores] for result in (ran, filed)] == [[False, True]] * 2


def test_an_unchanged_file_of_the_tree_is_not_taken_for_a_changed_one(team, tmp_path):
    repo = Repo(tmp_path / "clone")
    repo.commit({"a.py": "old\n", "old/src/a.py": "old\n"})
    repo.commit({"src/a.py": "one\ntwo\n"})
    script = 'echo "a.py:1: bug1"; cd -P repo; echo "$PWD/old/src/a.py:1: bug1"; echo "$PWD/src/a.py:1: bug2"'
    changed = repo.pull(1, [comment(1, 1), comment(2, 2)])
    result = team.run(changed, broker_cmd=script, tree=True, clone=[repo.path])
    assert ([score.match for score in result.scores], result.findings) == ([False, True], 3)


def test_an_unreadable_review_is_kept_whole_in_the_run_s_folder_and_not_in_its_report(team):
    result = team.run(broker_cmd="seq -f said-%g 500; seq -f logged-%g 5000 >&2")
    kept = Path(re.search("Its whole output is in (.*)", result.first_error)[1])
    assert kept.parent == team.folder / "run/reviews/review.failed"
    assert {"said-1", "said-500", "logged-1", "logged-5000"} <= set(kept.read_text().split("\n"))
    page = (team.folder / "run/report.html").read_text()
    assert "no findings can be read" in page
    assert not any(text in page for text in ("said-1", "logged-1", "review.failed"))
