"""What the first release wrote still opens."""

import shutil
from dataclasses import replace

import pytest

from evalkit.bench.ratings.elo import rate
from evalkit.bench.ratings.verdicts import read_verdicts
from evalkit.bench.run.answers import AnswersReceipt
from evalkit.bench.run.config import read_bench
from evalkit.bench.run.plan import make_plan
from evalkit.bench.run.results import BenchRun
from evalkit.bench.run.saved import read_saved
from evalkit.flows.bench_compare import compare_models
from evalkit.flows.stored import read_stored_run
from evalkit.report.pages import write_report
from evalkit.store.digests import file_digest
from evalkit.store.records import read_json
from tests.support.machine import CHECKOUT

RUN = CHECKOUT / "tests" / "frozen" / "bench"


def test_its_record_gives_a_report(tmp_path):
    shutil.copy(RUN / "run.json", tmp_path)
    assert "It came first." in write_report(tmp_path, read_stored_run(tmp_path)).read_text(encoding="utf-8")


def test_its_verdicts_give_its_ratings():
    recorded = read_json(RUN / "run.json", BenchRun).ratings.traits["friendly"]
    again = rate(read_verdicts(RUN / "verdicts.csv"), "echo", 0).traits["friendly"]
    assert {model: again[model].elo for model in again} == pytest.approx(
        {m: r.elo for m, r in recorded.items()}
    )


def test_its_answers_match_its_receipt_and_can_be_reused():
    responses = RUN / "responses.jsonl"
    assert read_json(RUN / "responses.jsonl.receipt.json", AnswersReceipt).responses_sha256 == file_digest(
        responses
    )
    assert read_saved(responses, "short", {"b": "?"}).answers["b"].response == "What comes next?"


def test_its_schedule_is_kept_when_a_model_is_added():
    bench = read_bench(RUN / "BENCH.toml")
    larger = replace(bench, models={"added": bench.models["short"], **bench.models})
    plan = make_plan(larger, 0, RUN / "schedule.json")
    assert (plan.earlier, len(plan)) == (4, 6)


def test_its_schedule_is_kept_under_another_anchor_and_a_further_judge():
    bench = read_bench(RUN / "BENCH.toml")
    judges = {"added": next(iter(bench.judges.values())), **bench.judges}
    assert bench.anchor != "short"
    assert make_plan(replace(bench, anchor="short", judges=judges), 0, RUN / "schedule.json").earlier == 4


def test_two_of_its_models_can_be_compared():
    assert list(compare_models(str(RUN), "echo", "short", [], 100, 0).traits) == ["friendly"]
