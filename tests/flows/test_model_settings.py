"""Each model's own settings, what its calls cost, and when a run stops."""

import json

import pytest
import stamina

from evalkit import api
from evalkit.bench.settings import BenchSettings
from evalkit.errors import EvalkitError, IncompleteError, IntegrityError, UsageError
from evalkit.flows import bench
from evalkit.models.options import ModelOptions
from tests.support.answers import Answer
from tests.support.bench import hosted, is_verdict, laughing, write_bench
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import pull, remark, write_dataset
from tests.support.providers import Raw, provider
from tests.support.runs import SENTENCE
from tests.support.studies import write_study

DIME = {"price_in": 0, "price_out": 100_000 / 3}  # a stand-in's answer has 3 tokens


def answering(seen):
    is_judge = seen.prompt.startswith("TASK:")
    return '{"substantive": true, "match": false}' if is_judge else f"Concern {len(seen.prompt)}."


@pytest.fixture
def run(tmp_path):
    def evaluate(**flags):
        usual = {
            "example": True,
            "prs": 101,
            "controls": "none",
            "check_judge": False,
            "outdir": tmp_path / "run",
        }
        return api.persona_eval(**usual | flags)

    return evaluate


@pytest.mark.parametrize(
    ("pair", "said"),
    [
        ("efort=low", "Did you mean effort?"),
        ("effort", "KEY=VALUE"),
        ("temperature=nan", "temperature cannot"),
        ("max_tokens=0", "max_tokens cannot"),
        ("price_in=1", "both price_in and price_out"),
        ("system=You are terse.", "names a file"),
        ("key_env=sk-secret-value", "never the key"),
        ("extra={top_p: 1}", "not JSON"),
        ("extra=[1]", "extra cannot"),
        ('extra={"tools": []}', "look the answers up"),
        ('extra={"extra_body": {"google": {"tools": []}}}', "look the answers up"),
        ('extra={"messages": []}', "evalkit writes"),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused_with_the_remedy(pair, said):
    with pytest.raises(UsageError) as refusal:
        ModelOptions.parse([pair], "--review-option")
    assert said in str(refusal.value)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("role", ["review", "judge", "gateway"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_source_s_secret_is_no_model_s_key(run, tmp_path, closed_url, role, dry_run):
    model = f"openai:m@{closed_url}"
    named = {"gateway": model, "review_cmd": "cat"} if role == "gateway" else {f"{role}_model": model}
    with pytest.raises(UsageError, match="no model gets"):
        run(**named, **{f"{role}_option": "key_env=GH_TOKEN"}, dry_run=dry_run)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("entry", ["models.b", "judges.j"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_file_that_gives_a_model_a_source_s_secret_is_refused_by_entry(
    tmp_path, closed_url, entry, dry_run
):
    model = f"openai:m@{closed_url}"
    tables = {"models": {"a": model, "b": model}, "judges": {"j": model}}
    table, name = entry.split(".")
    tables[table][name] = {"model": model, "key_env": "GH_TOKEN"}
    files = {
        api.study: write_study(tmp_path / "study", {}, *tables.values()),
        api.bench_run: write_bench(tmp_path / "bench", *tables.values()),
    }
    for command, file in files.items():
        with pytest.raises(EvalkitError, match=f"{entry}: key_env: no model gets") as refusal:
            command(file, outdir=tmp_path / "run", dry_run=dry_run, allow="GH_TOKEN")
        assert refusal.value.exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "low", "off"),
    [
        ("openai", {"reasoning_effort": "low", "max_tokens": 77, "top_p": 0.5}, {"reasoning_effort": "none"}),
        (
            "anthropic",
            {"output_config": {"effort": "low"}, "max_tokens": 77},
            {"thinking": {"type": "disabled"}},
        ),
        (
            "ollama",
            {"think": "low", "options": {"num_ctx": 4096, "num_predict": 77, "temperature": 0, "top_k": 1}},
            {"think": False},
        ),
    ],
)
def test_each_role_s_settings_reach_its_provider_in_that_provider_s_words(
    run, tmp_path, monkeypatch, kind, low, off
):
    (system := tmp_path / "system.md").write_text("Be terse.\n")
    for name in ("OWN_KEY", f"{kind.upper()}_API_KEY"):
        monkeypatch.setenv(name, f"key-in-{name}")
    extra = {
        "openai": {"top_p": 0.5},
        "anthropic": {"stop_sequences": ["x"]},
        "ollama": {"options": {"top_k": 1}},
    }
    options = {
        "effort": "low",
        "max_tokens": 77,
        "context_tokens": 4096,
        "system": system,
        "key_env": "OWN_KEY",
    }
    with provider(answering, key="key-in-OWN_KEY") as reviewer, provider(answering) as judge:
        models = {
            "review_model": reviewer.spec(kind),
            "judge_model": judge.spec(kind),
            "judge_option": "effort=off",
        }
        first = run(review_option=options | {"extra": extra[kind]}, **models)
        asked = reviewer.seen[0].body
        second = run(review_option=options | {"extra": extra[kind], "effort": "high"}, **models)
    assert asked.items() >= low.items()
    assert asked.get("system", asked["messages"][0]["content"]) == "Be terse."
    assert judge.seen[0].body.items() >= off.items()
    assert "OWN_KEY" not in str(judge.seen)
    assert (first.failed_calls, len(reviewer.seen)) == (0, 12)
    assert api.compare(first, second).changed == ("review_model", "review_option")


@pytest.mark.slow
def test_a_system_prompt_may_not_quote_a_comment_and_a_command_takes_no_settings(run, tmp_path, closed_url):
    (system := tmp_path / "system.md").write_text(SENTENCE)
    with pytest.raises(IntegrityError, match="system prompt quotes"):
        run(
            dataset=write_dataset(tmp_path),
            prs=None,
            review_model=f"openai:a@{closed_url}",
            review_option={"system": system},
        )
    assert (
        "--review-option: effort has no effect on a command."
        in run(review_cmd="echo Hm.", review_option="effort=low").warnings
    )


@pytest.mark.slow
def test_anthropic_is_asked_to_cache_the_part_that_calls_share(run):
    with provider(answering) as server:
        run(review_model=server.spec("anthropic"))
    starts = [seen.body["messages"][0]["content"][0] for seen in server.seen]
    assert starts == [starts[0]] * 6
    assert starts[0]["cache_control"] == {"type": "ephemeral"}
    assert starts[0]["text"].endswith("</context>\n\n")


@pytest.mark.slow
def test_max_cost_holds_across_the_zones_and_the_same_command_finishes_what_the_dry_run_counts(run):
    with provider(answering) as server:
        flags = {
            "review_model": server.spec("openai"),
            "judge_model": server.spec("openai", "judge"),
            "jobs": 4,
        }
        flags |= {"review_option": DIME, "judge_option": DIME}
        left = [run(dry_run=True, **flags)]
        for made in (4, 8, 12, 16):
            with pytest.raises(IncompleteError, match=r"--max-cost 0\.45, after spending \$0\.40"):
                run(max_cost=0.45, **flags)
            assert len(server.seen) == made
            left.append(run(dry_run=True, **flags))
        result = run(max_cost=0.45, **flags)
        left.append(run(dry_run=True, **flags))
        assert run(dry_run=True, fresh=True, **flags).review.calls == 6
    assert [(one.review.calls, one.judge.calls) for one in left] == [
        (6, 12),
        (2, 12),
        (0, 10),
        (0, 6),
        (0, 2),
        (0, 0),
    ]
    assert [one.cost for one in left[2:]] == pytest.approx([1, 0.6, 0.2, 0])
    assert (result.cost, result.calls.made, len(server.seen)) == (pytest.approx(1.8), 2, 18)


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "named"), [("judge_model", "openai:nobody-knows@{}"), ("judge_cmd", "cat")])
def test_max_cost_says_that_it_cannot_work_without_a_price(run, closed_url, flag, named):
    judge = {flag: named.format(closed_url)}
    with pytest.raises(UsageError, match=r"--max-cost cannot work.*price_in"):
        run(max_cost=1, **judge)
    assert run(dry_run=True, **judge).cost is None


@pytest.mark.parametrize(("status", "code", "requests"), [(400, 1, 5), (503, 75, 25)])
def test_a_provider_that_keeps_failing_stops_a_bench_within_a_few_calls(tmp_path, status, code, requests):
    with provider(lambda seen: Raw(status, {"error": {"message": "No such effort."}})) as server:
        models = hosted(server, "b") | {"a": {"model": server.spec("openai"), "effort": "max"}}
        file = write_bench(tmp_path, dict(reversed(models.items())), hosted(server, "j"), questions=20)
        with stamina.set_testing(True, attempts=100, cap=True), pytest.raises(EvalkitError) as stop:
            bench.run(BenchSettings(file=file, outdir=tmp_path / "run", jobs=1, check_judge=False))
    assert (stop.value.exit_code, len(server.seen)) == (code, requests)
    assert "models.a: 5 calls in a row failed" in str(stop.value)
    assert ("remove its effort" in str(stop.value)) == (status == 400)


@pytest.mark.slow
def test_flagged_prompts_fail_alone_however_many(run):
    def flagging(seen):
        return (
            "Fine."
            if "print(book)\n</hunk>" in seen.prompt
            else Raw(403, {"error": {"message": "It was flagged."}})
        )

    with provider(flagging) as server:
        result = run(review_model=server.spec("openai"), prs="101,104")
    assert (result.exit_code, result.failed_calls) == (75, 11)


@pytest.mark.slow
def test_a_bench_gives_each_entry_its_own_key_and_effort_and_a_higher_limit_buys_only_what_was_cut(tmp_path):
    def answer(seen):
        is_long = not is_verdict(seen) and "Question 0" in seen.prompt and seen.body["max_tokens"] < 100
        return Answer("Half", cut_off=True) if is_long else laughing(seen)

    with provider(answer, key="first-key") as one, provider(answer, key="second-key") as other:
        models = {effort: {"model": one.spec("openai"), "effort": effort} for effort in ("low", "high")}
        judge = {"model": other.spec("openai", "j"), "key_env": "OTHER_KEY", **DIME}
        file = write_bench(tmp_path, models, {"j": judge})
        command = "bench", "run", file, "--outdir", tmp_path / "run", "--resamples", 0
        command += "--allow", "OTHER_KEY"
        env = {"OPENAI_API_KEY": "first-key", "OPENAI_BASE_URL": one.url, "OTHER_KEY": "second-key"}
        assert "Set OTHER_KEY" in evalkit(*command, env=env | {"OTHER_KEY": ""}, expect=1).stderr
        evalkit(*command, "--max-tokens", 50, env=env)
        assert [seen.body["reasoning_effort"] for seen in one.seen] == ["low"] * 8 + ["high"] * 8
        left = [evalkit_json(*command, "--max-tokens", limit, "--dry-run") for limit in (50, 500)]
        one.seen.clear()
        evalkit(*command, "--max-tokens", 500, env=env)
    assert [(found["models"]["low"]["calls"], found["judges"]["j"]["calls"]) for found in left] == [
        (0, 0),
        (2, 2),
    ]
    assert (left[1]["judges"]["j"]["cost"], left[1]["cost"]) == (pytest.approx(0.2), None)
    assert ["Question 0" in seen.prompt for seen in one.seen] == [True] * 4


def test_a_bench_names_an_unknown_key(tmp_path):
    models = {name: f"openai:m@http://127.0.0.1:{port}" for name, port in (("a", 8), ("b", 9))}
    command = "bench", "run", tmp_path / "BENCH.toml", "--dry-run", "--outdir", tmp_path / "run"
    write_bench(tmp_path, models, {"j": {"model": models["a"], "key_evn": "K"}})
    assert "key_env" in evalkit(*command, expect=1).stderr


def test_a_persona_that_is_cut_off_is_not_written(tmp_path):
    dataset = write_dataset(tmp_path, *(pull(n, [remark(f"Point {n} is unclear.")]) for n in range(1, 5)))
    with provider(lambda seen: Answer("You are", cut_off=seen.body["max_tokens"] < 3000)) as server:
        command = (
            "persona",
            "extract",
            "--dataset",
            dataset,
            "--model",
            server.spec("openai"),
            "--out",
            tmp_path / "p.md",
        )
        assert "--model-option max_tokens" in evalkit(*command, expect=75).stderr
        assert not (tmp_path / "p.md").exists()
        assert (
            json.loads(evalkit(*command, "--model-option", "max_tokens=3000", "--json").stdout)["calls"][
                "made"
            ]
            == 1
        )
