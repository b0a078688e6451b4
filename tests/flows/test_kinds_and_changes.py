import json

import pytest

from evalkit import api
from tests.support import whole
from tests.support.cli import evalkit, evalkit_json
from tests.support.machine import CHECKOUT
from tests.support.sandboxes import needs
from tests.support.whole import comment, fenced, finding, prints, pull

pytestmark = pytest.mark.slow

SAID = {"bug1": "Correctness", "bug2": "documentation", "bug3": "docs", "bug4": ["no", "word"]}


def sorting(seen):
    kind = next(kind for bug, kind in SAID.items() if bug in fenced(seen.prompt, "COMMENT"))
    return json.dumps(json.loads(whole.same_bug(seen)) | {"kind": kind})


@pytest.mark.parametrize("task", ["hunk", "pr"])
def test_misses_are_grouped_by_the_kind_that_triage_or_the_dataset_gives(tmp_path, task):
    needs("bwrap")
    comments = [*(comment(n, line=18 + n) for n in range(1, 5)), comment(2, line=30, kind="tests")]
    with whole.team(tmp_path, sorting) as team:
        result = team.run(pull(1, comments), review_cmd=prints(finding(1)), task=task)
    assert [score.kind for score in result.scores] == ["correctness", "docs", "docs", None, "tests"]
    page = result.report.read_text()
    panels = "Docs: 2 missed", "Tests: 1 missed", "Unsorted: 1 missed"
    assert sorted(panels, key=page.index) == list(panels)
    assert (
        "| Correctness | missed 0 of 1 | 100% |"
        in evalkit("report", result.run, "--format", "markdown").stdout
    )


def test_the_history_marks_what_changed_from_each_run_to_the_next(tmp_path):
    needs("bwrap")
    usual = {"example": True, "prs": [101, 104], "controls": "none", "outdir": tmp_path / "run"}
    tidy = {"persona": CHECKOUT / "personas/tidy.md"}
    for flags in ({}, tidy, tidy | {"review_cmd": "echo '(clean)'"}):
        api.persona_eval(**usual | flags)
    assert [run["changed"] for run in evalkit_json("history")["runs"]] == [[], ["persona"], ["review_cmd"]]
    assert evalkit("history").stdout.count("●") == 3
    page = evalkit("history", "--format", "html").stdout
    assert ("Changed: persona" in page, "Changed: model" in page, page.count('class="interval"')) == (
        True,
        True,
        3,
    )
