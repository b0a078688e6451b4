"""Which of a command's finished calls a later run reuses."""

import pytest

from evalkit import api
from evalkit.persona.pipeline import job_builder
from evalkit.persona.records.jobs import ReviewFiles
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.review import zone
from evalkit.persona.review.framing import Framing, chosen_sampling
from evalkit.persona.settings import PersonaSettings
from tests.support.bench import write_bench
from tests.support.cli import evalkit, evalkit_json

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    usual = {"example": True, "prs": 101, "controls": "none", "outdir": tmp_path / "run"}
    return lambda **flags: api.persona_eval(**usual | flags)


@pytest.fixture
def broker(tmp_path):
    """A command that fails while the file `down` exists, from its third call on, and its count of calls."""
    script, calls = tmp_path / "bot.sh", tmp_path / "made"
    script.write_text(
        f"cat >/dev/null; echo >>{calls}\n"
        f"[ -e {tmp_path}/down ] && [ $(wc -l <{calls}) -gt 2 ] && exit 1\necho The rows are parsed twice."
    )

    def new_calls():
        count = len(calls.read_text()) if calls.exists() else 0
        calls.unlink(missing_ok=True)
        return count

    return f"sh {script}", new_calls


def test_a_broker_s_answers_only_resume_an_unfinished_run(run, broker, tmp_path):
    command, new_calls = broker
    run(broker_cmd=command)
    assert (new_calls(), run(broker_cmd=command, dry_run=True).review.calls) == (6, 6)
    (tmp_path / "down").touch()
    assert (run(broker_cmd=command).exit_code, new_calls()) == (75, 6)
    (tmp_path / "down").unlink()
    assert (run(broker_cmd=command).exit_code, new_calls()) == (0, 4)
    assert (run(broker_cmd=command, reuse=True).exit_code, new_calls()) == (0, 0)


def test_evalkit_review_calls_a_broker_again(run, broker, tmp_path):
    command, new_calls = broker
    run(broker_cmd="echo Fine.")
    hunks = next((tmp_path / "run" / "blind").glob("*.hunks.jsonl"))
    review = "review", hunks, tmp_path / "out.jsonl", "--broker-cmd", command, "--controls", "none"
    (tmp_path / "down").touch()
    evalkit(*review, expect=75)
    (tmp_path / "down").unlink()
    assert [evalkit_json(*review, *more)["calls_made"] for more in ((), (), ("--reuse",))] == [4, 6, 0]
    assert new_calls() == 16


def test_a_bench_calls_a_broker_again_and_not_its_judge(broker, tmp_path):
    command, new_calls = broker
    models = {"a": {"broker_cmd": command}, "b": {"broker_cmd": "echo Hello."}}
    file = write_bench(tmp_path / "bench", models, {"j": {"cmd": """echo '{"winner": "tie"}'"""}})
    first, second, third = (
        (api.bench_run(file, outdir=tmp_path / "out", resamples=0, reuse=reuse).calls.made, new_calls())
        for reuse in (False, False, True)
    )
    assert (second, third) == ((2 * first[1], first[1]), (0, 0))


def test_a_temperature_or_token_limit_does_not_void_a_command_s_calls(run, broker):
    command, new_calls = broker
    for sampling in ({"temperature": 0.5}, {"max_tokens": 9}, {"temperature": 1, "max_tokens": 5}):
        run(broker_cmd=command, reuse=True, **sampling)
    assert new_calls() == 6


@pytest.mark.parametrize("now", [0.5, 0.9, None])
def test_nor_those_that_a_release_cached_with_it_in_their_keys(run, broker, tmp_path, monkeypatch, now):
    command, new_calls = broker
    run(broker_cmd="echo Fine.", temperature=0.5)
    folder = PersonaFolder(tmp_path / "run")
    files = ReviewFiles(
        blind=next((folder.root / "blind").glob("*.hunks.jsonl")), reviews=tmp_path / "old.jsonl"
    )
    settings = PersonaSettings(broker_cmd=command, temperature=0.5, controls="none", persona=folder.persona)
    monkeypatch.setattr(Framing, "sampling", property(lambda framing: chosen_sampling(framing.job)))
    zone.run(job_builder.review_job(settings).replace(pulls=(files,), cache=folder.review_cache))
    assert new_calls() == 6
    run(broker_cmd=command, reuse=True, temperature=now)
    assert new_calls() == 0
