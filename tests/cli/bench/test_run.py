"""`evalkit bench run` as a user runs it, with real sandboxes and a real GGUF."""

import json

import pytest

from evalkit.bench.run.results import BenchRun
from evalkit.store.locks import folder_lock
from evalkit.store.records import read_json
from tests.support.bench import verdict_rows, write_bench
from tests.support.cli import evalkit, evalkit_json
from tests.support.llama import demo_gguf

# The model laughs LEVEL times, give or take 2 by the question.
MODEL = """n=$(( $1 + $({ echo "$1"; cat; } | cksum | cut -d' ' -f1) % 5 ))
echo "model $1"; yes ha | head -n "$n"
"""
# The judge gives the first answer a start of one and a half laughs.
BIASED_JUDGE = """/BEGIN ANSWER A/ { side = 1 } /BEGIN ANSWER B/ { side = -1 } $0 == "ha" { lead += side }
END { print "{\\"winner\\": \\"" (lead + 1.5 > 0 ? "A" : "B") "\\"}" }
"""


@pytest.mark.slow
def test_the_example_runs_in_the_sandbox_and_its_persona_shifts_one_trait(tmp_path):
    printed = evalkit("bench", "run", "--example", cwd=tmp_path).stdout
    assert "rule-based baselines" in printed
    assert "What the persona shifts: plain-as-host against plain" in printed
    assert "Report: bench-run/report.html" in printed
    assert (tmp_path / "bench-run" / "report.html").exists()
    run = read_json(tmp_path / "bench-run" / "run.json", BenchRun)
    assert {(model.identity.isolation, model.probes) for model in run.models.values()} == {("sandboxed", 30)}
    leaders = {trait: next(iter(models)) for trait, models in run.ratings.traits.items()}
    assert leaders == {"structured": "planner", "friendly": "plain-as-host", "slop": "waffler"}
    assert [trait for trait, shift in run.shifts["plain-as-host"].traits.items() if shift.clear] == [
        "friendly"
    ]

    (tmp_path / "bench-run" / "example" / "host.md").write_text("Be methodical.")
    shifts = evalkit_json("bench", "run", "--example", cwd=tmp_path)["shifts"]["plain-as-host"]["traits"]
    assert next(iter(shifts)) == "structured"


@pytest.mark.slow
def test_sandboxed_models_come_out_in_their_planted_order_under_a_judge_that_favours_the_first(tmp_path):
    models = {f"level{level}": {"cmd": f"sh model.sh {level}"} for level in (2, 6, 0, 4)}
    judges = {"biased": {"cmd": "awk -f judge.awk"}}
    path = write_bench(tmp_path / "bench", models, judges, comparisons=50, questions=25, traits=["slop"])
    path.with_name("model.sh").write_text(MODEL)
    path.with_name("judge.awk").write_text(BIASED_JUDGE)
    result = evalkit_json("bench", "run", "bench/BENCH.toml", "--outdir", "out", cwd=tmp_path)
    assert list(result["traits"]["slop"]) == ["level6", "level4", "level2", "level0"]
    assert result["traits"]["slop"]["level2"] == {"elo": 1000, "low": 1000, "high": 1000}
    assert result["indices"]["slop"]["level6"]["score"] == 100
    assert result["judges"]["biased"]["first"] > 0.6
    assert {model["identity"]["isolation"] for model in result["models"].values()} == {"sandboxed"}


def test_failed_answers_exit_75_after_the_result_and_text_stays_text(tmp_path):
    models = {
        "a": {"cmd": "cat"},
        "[bold]b": {"cmd": r"grep -v 'Question 0' || { printf '\033[31mboom' >&2; exit 70; }"},
    }
    path = write_bench(tmp_path, models, {"j": {"cmd": """echo '{"winner": "A"}'"""}}, traits=["slop"])
    done = evalkit("bench", "run", path, "--outdir", tmp_path / "out", expect=75)
    assert "Judged 3 of 4 pairs" in done.stdout
    assert "[bold]b" in done.stdout
    assert "1 answer and 0 verdicts failed" in done.stderr
    assert "boom" in done.stderr
    assert "\033" not in done.stdout + done.stderr


def test_a_program_that_does_not_exist_stops_the_run_with_no_rating(tmp_path):
    path = write_bench(tmp_path, {"a": {"cmd": "no-such-model"}, "b": {"cmd": "cat"}}, {"j": {"cmd": "cat"}})
    done = evalkit("bench", "run", path, "--outdir", tmp_path / "out", expect=1)
    assert "models.a: `no-such-model` cannot start" in done.stderr
    assert not done.stdout


def test_a_dry_run_leaves_nothing_behind(tmp_path):
    printed = evalkit("bench", "run", "--example", "--dry-run", cwd=tmp_path).stdout
    assert "No model was called" in printed
    assert not list(tmp_path.iterdir())


def test_a_second_run_in_the_same_folder_is_refused(tmp_path):
    with folder_lock(tmp_path, whole_run=True):
        done = evalkit("bench", "run", "--example", "--outdir", tmp_path, expect=1)
    assert "another evalkit run" in done.stderr


def test_a_file_or_the_example_must_be_named(tmp_path):
    assert "--example" in evalkit("bench", "run", expect=2, cwd=tmp_path).stderr


@pytest.mark.llama
def test_a_real_gguf_answers_within_its_token_limit(tmp_path):
    demo_gguf()
    models, judges = (
        {"demo": "llama:demo", "echo": {"cmd": "cat"}},
        {"j": {"cmd": """echo '{"winner": "B"}'"""}},
    )
    path = write_bench(tmp_path, models, judges, questions=2, traits=["humorous"])
    result = evalkit_json("bench", "run", path, "--outdir", tmp_path / "out", "--max-tokens", 4)
    demo = result["models"]["demo"]
    assert (demo["identity"]["isolation"], demo["probes"], demo["cut_off"]) == ("sandboxed", 2, 2)
    assert demo["calls"]["tokens_out"] == 8
    first = json.loads((tmp_path / "out" / "responses.jsonl").read_text().splitlines()[0])
    assert (first["model"], first["cut_off"]) == ("demo", True)
    assert len(verdict_rows(tmp_path / "out")) == 2
