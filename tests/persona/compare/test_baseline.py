import json
import shutil

import pytest

from evalkit import api
from tests.support import whole
from tests.support.cli import evalkit, evalkit_json
from tests.support.machine import CHECKOUT
from tests.support.sandboxes import needs
from tests.support.whole import comment, finding, prints, pull

pytestmark = pytest.mark.slow

PULLS = [
    pull(n, [comment(1), comment(2, line=60), comment(3) | {"body": "Many thanks!"}]) for n in range(1, 9)
]
FIGURES = {"verdict", "difference", "difference_ci", "precision", "changed", "prs", "substantive", "a", "b"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A team whose folder has the run `good` and its baseline."""
    needs("bwrap")
    with whole.team(folder := tmp_path_factory.mktemp("team")) as made:
        (persona := folder / "me.md").write_text("Look for sorrel and lovage.")
        both = prints(finding(1), finding(2, line=60), finding(9))
        (folder / "good.sh").write_text(both)
        made.run(*PULLS, review_cmd=f"sh {folder}/good.sh", persona=persona, outdir="good")
        evalkit("baseline", "good", cwd=folder)
        yield made


@pytest.fixture
def team(original, tmp_path):
    return whole.Team(shutil.copytree(original.folder, tmp_path / "team"), original.judge)


def test_it_gates_as_the_run_would_on_a_machine_that_has_neither_the_run_nor_its_cache(team, monkeypatch):
    team.run(*PULLS, review_cmd=prints(finding(1)), outdir="bad")
    direct = api.compare(team.folder / "good", team.folder / "bad")
    shutil.rmtree(team.folder / "good")
    monkeypatch.setenv("EVALKIT_CACHE", str(team.folder / "elsewhere"))
    found = api.compare(team.folder / "baseline.json", team.folder / "bad", fail_if_worse=True)
    assert found.model_dump(include=FIGURES) == direct.model_dump(include=FIGURES)
    assert (found.verdict, found.exit_code) == ("worse", 3)
    assert [change.body for change in found.lost] == [comment(2)["body"]] * 8
    assert "bug2" in evalkit("compare", "baseline.json", "bad", "--format", "html", cwd=team.folder).stdout
    assert evalkit_json("compare", "bad", "baseline.json", cwd=team.folder)["verdict"] == "better"
    assert evalkit_json("compare", "baseline.json", "baseline.json", cwd=team.folder)["difference"] == 0


def test_it_is_small_and_holds_no_comment_review_persona_or_code(team):
    text = (team.folder / "baseline.json").read_text()
    assert [word for word in ("bug1", "bug2", "thanks", "sorrel", "src/", "a_20") if word in text] == []
    assert len(text) < 8000


def test_other_comments_are_refused(team):
    edited = [*PULLS[:-1], pull(8, [comment(7), *PULLS[0]["comments"][1:]])]
    team.run(*edited, review_cmd=prints(), outdir="other")
    with pytest.raises(api.EvalkitError, match=r"different comments \(in PR 8\)"):
        api.compare(team.folder / "baseline.json", team.folder / "other")


def test_a_comment_that_another_machine_triages_differently_is_left_out_with_a_warning(team):
    relabelled = pull(8, [comment(1, substantive=False), *PULLS[0]["comments"][1:]])
    team.run(*PULLS[:-1], relabelled, review_cmd=prints(), outdir="other")
    found = api.compare(team.folder / "baseline.json", team.folder / "other")
    assert found.substantive == 15
    assert any("substantive in only one of the two: 1." in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda text: text.replace('"matched ', '"missed ', 1), "changed by hand"),
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "newer evalkit"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "Invalid JSON.*merge conflict"),
        (lambda text: text.replace('"recall": ', '"recall": 0.123, "was": ', 1), "changed by hand"),
        (lambda text: text.replace('"recall": ', '"recall": NaN, "was": ', 1), "changed by hand"),
        (lambda text: f"```json\n{text}```", "Remove any title, comment or ```"),
        (lambda text: "", "The file is empty"),
        (lambda text: json.dumps({"recall": 1}), "is missing"),
    ],
)
def test_a_damaged_one_is_refused(team, change, said):
    path = team.folder / "baseline.json"
    path.write_text(change(path.read_text()))
    with pytest.raises(api.EvalkitError, match=said):
        api.compare(path, team.folder / "good")


def test_it_replaces_only_a_baseline_and_is_not_made_from_failed_calls(team):
    evalkit("baseline", "good", cwd=team.folder)
    assert "is no baseline" in evalkit("baseline", "good", "--out", "me.md", cwd=team.folder, expect=1).stderr
    team.run(*PULLS, review_cmd="exit 3", outdir="failed")
    assert "unscored" in evalkit("baseline", "failed", cwd=team.folder, expect=75).stderr


def test_a_run_of_the_first_release_makes_one(tmp_path):
    (run,) = [
        path.parent for path in (CHECKOUT / "tests/frozen").rglob("run.json") if "persona" in str(path)
    ][:1]
    evalkit("baseline", run, cwd=tmp_path)
    assert api.compare(tmp_path / "baseline.json", run).difference == 0
