"""A result is this run's."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evalkit import api, limits
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.persona.compare.history import read_history
from evalkit.report.persona.history_wording import series
from evalkit.store import home
from tests.support.cli import evalkit
from tests.support.datasets import pull, remark, write_dataset
from tests.support.providers import provider
from tests.support.runs import SENTENCE, YES, Run, read_lines

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = write_dataset(tmp_path, pull(12), pull(13, [remark("The rows are parsed twice here.", line=3)]))

    def evaluated(**flags):
        named = {key.partition("_")[0] for key in flags if key.endswith(("_cmd", "_model"))}
        reviewer = {} if named & {"review", "broker"} else {"review_cmd": f"echo {SENTENCE}"}
        judge = {} if "judge" in named else {"judge_model": "overlap"}
        return api.persona_eval(**{"dataset": dataset, "controls": "none", **reviewer, **judge, **flags})

    return evaluated


def test_new_weights_behind_one_name_show_as_reused_calls_and_fresh_asks_again(run):
    answers = ["(clean)"]
    with provider(lambda seen: answers[-1]) as hosted:
        model = hosted.spec("openai", "gpt-4o-mini")
        first = run(review_model=model)
        answers.append(SENTENCE)
        again, fresh = run(review_model=model), run(review_model=model, fresh=True)
    assert [(one.calls.made, one.calls.reused, one.matched) for one in (first, again, fresh)] == [
        (2, 0, 0),
        (0, 2, 0),
        (2, 0, 1),
    ]
    assert first.cost == again.cost > 0
    assert first.run == again.run != fresh.run


def test_compare_lists_the_settings_that_differ_and_the_record_and_page_show_them(run):
    with provider() as hosted:
        model = hosted.spec("openai")
        run(review_model=model, outdir="a")
        second = run(review_model=model, outdir="b", temperature=0.7, max_tokens=99, context="hunk", jobs=2)
    assert sorted(api.compare("a", "b").changed) == ["context", "max_tokens", "temperature"]
    assert json.loads(Path("b/run.json").read_text())["settings"] == second.settings
    assert (second.settings["temperature"], second.cost) == (0.7, None)
    assert "0.7" in second.report.read_text().partition("temperature")[2][:100]
    assert re.search(r"temperature +none +0.7", evalkit("compare", "a", "b").stdout)


def test_a_judge_under_another_variable_is_another_judge_and_the_value_is_never_shown(run, monkeypatch):
    judge = """printf '{"substantive": true, "match": %s}' "${STANCE%-*}" """
    found = []
    for stance in ("false-hushhush", "true-hushhush"):
        monkeypatch.setenv("STANCE", stance)
        found.append(run(judge_cmd=judge))
    assert [one.matched for one in found] == [0, 2]
    with pytest.raises(EvalkitError, match="different judges"):
        api.compare(*found)
    assert len(series(read_history())) == 2
    assert not [path for path in Path().rglob("*") if path.is_file() and b"hushhush" in path.read_bytes()]


def test_after_a_rerun_fails_only_the_history_has_the_older_result(run):
    older = run()
    with pytest.raises(EvalkitError, match="cannot start"):
        run(review_cmd="no-such-reviewer")
    for command in (["compare", older.run, "eval-run", "--fail-if-worse"], ["report", "eval-run"]):
        said = evalkit(*command, expect=1).stderr
        assert "the last run in eval-run failed" in said
        assert older.run in said
    assert api.load_run(older.run).matched == older.matched == 1


def test_a_rerun_with_fewer_prs_leaves_none_of_the_dropped_one_s_results(run):
    run()
    Path("eval-run/scores/mine.jsonl").write_text("{}")
    assert run(prs=[12]).calls.made == 0
    left = sorted(
        path.name for half in ("scores", "reviews") for path in Path("eval-run", half).glob("*.jsonl")
    )
    assert left == ["mine.jsonl", "widgets-12.jsonl", "widgets-12.review.jsonl"]
    assert len(series(read_history())) == 2


def test_a_cache_that_cannot_be_written_costs_only_a_warning(run, monkeypatch, tmp_path):
    # Root may write anywhere, but not below a file.
    (cache := tmp_path / "cache").mkdir()
    (cache / "downloads").symlink_to(home.downloads())
    for name in ("history", "templates"):
        (cache / name).touch()
    (cache / "verdicts.calls.db").mkdir()
    monkeypatch.setenv("EVALKIT_CACHE", str(cache))
    result = run(judge_cmd=YES)
    assert (result.matched, result.exit_code, result.report.is_file()) == (2, 0, True)
    assert sum("EVALKIT_CACHE" in warning for warning in result.warnings) == 2
    assert api.load_run("eval-run").warnings == result.warnings


def test_a_damaged_call_is_made_again(run):
    first = run()
    with closing(sqlite3.connect("eval-run/reviews/review.calls.db", isolation_level=None)) as cache:
        cache.execute("UPDATE calls SET value = x'ff007b' WHERE rowid = 1")
    again = run()
    assert (again.calls.made, again.calls.reused, again.run) == (1, 1, first.run)


def test_the_limits_on_input_do_not_hold_for_what_a_run_wrote(run, monkeypatch):
    with monkeypatch.context() as smaller:
        for limit in ("FILE_BYTES", "LINE_CHARS"):
            smaller.setattr(limits, limit, 10_000)
        result = run(review_cmd="seq 9999")
        assert Path("eval-run/run.json").stat().st_size > 9 * limits.FILE_BYTES
        assert api.load_run("eval-run").scores == api.load_run(result.run).scores == result.scores

        steps = Run(Path("steps").absolute(), {7: [SENTENCE]})
        steps.review("seq 9999")
        assert steps.judge().matched == 1


@pytest.mark.parametrize("reach", [{"mount": "."}, {"mount": "team.jsonl"}, {"review_cmd": "cat team.jsonl"}])
def test_no_sandbox_gets_the_dataset(run, reach, tmp_path_factory):
    with pytest.raises(IntegrityError, match=r"team\.jsonl"):
        run(outdir=tmp_path_factory.mktemp("elsewhere"), **reach)


def test_a_dataset_s_labels_take_the_place_of_triage(run, tmp_path):
    comments = [
        remark("Nice.", substantive=True, catchable=False),
        remark(substantive=False),
        remark(catchable=False),
        remark(),
    ]
    run(dataset=write_dataset(tmp_path, pull(12, comments)))
    scores = read_lines(Path("eval-run/scores/widgets-12.jsonl"))
    assert [one["substantive"] for one in scores] == [True, False, True, True]
    assert [one["catchable"] for one in scores if one["substantive"]] == [False, False, True]


def test_one_number_in_two_repositories_is_two_pull_requests(run, tmp_path):
    result = run(
        dataset=write_dataset(
            tmp_path, pull(), pull(repo="other/widgets", comments=[remark("The rows are parsed twice here.")])
        )
    )
    assert [(one.repo, one.pr, one.matched) for one in result.per_pr] == [
        ("acme/widgets", 12, 1),
        ("other/widgets", 12, 0),
    ]
    assert result.recall_ci is not None
    assert api.compare(result, "eval-run").prs == 2


def test_reviews_that_replaced_a_run_s_own_are_not_rescored_under_its_isolation(run):
    run(outdir="out")
    rescore = "judge", "out", "--judge-model", "overlap"
    evalkit(*rescore)
    files = max(Path("out/blind").glob("*.hunks.jsonl")), max(Path("out/reviews").glob("*.review.jsonl"))
    evalkit("review", *files, "--broker-cmd", "echo The rows are parsed twice.")
    assert "is not this run's own" in evalkit(*rescore, expect=70).stderr
