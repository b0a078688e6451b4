"""What the first release wrote still opens."""

import json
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
from evalkit.errors import EvalkitError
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


def test_its_warnings_become_notices_and_keep_their_texts():
    stored, run = json.loads((RUN / "run.json").read_text()), read_stored_run(RUN)
    assert run.warnings == run.model_dump()["warnings"] == stored["warnings"] != []
    assert run.ratings.warnings == stored["ratings"]["warnings"]
    assert {notice.code for notice in run.notices} == {"uncoded"}


def changed_record(folder, **changes):
    (folder / "run.json").write_text(json.dumps(json.loads((RUN / "run.json").read_text()) | changes))
    return read_stored_run(folder)


@pytest.mark.parametrize("private", [False, True])
def test_a_private_page_leaves_out_its_warning_about_a_shared_key(tmp_path, private):
    warnings = ["OPENAI_API_KEY goes to one, two alike.", "Another warning."]
    page = write_report(tmp_path, changed_record(tmp_path, warnings=warnings, private=private)).read_text()
    assert [warning in page for warning in warnings] == [not private, True]


@pytest.mark.parametrize("damage", [{"warnings": "text"}, {"warnings": [1]}, {"ratings": {"indices": 1}}])
def test_a_damaged_record_gives_a_message(tmp_path, damage):
    with pytest.raises(EvalkitError, match=next(iter(damage))):
        changed_record(tmp_path, **damage)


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
    assert read_saved(responses, "short", {"b": ["?"]}).answers["b"].response == "What comes next?"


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
