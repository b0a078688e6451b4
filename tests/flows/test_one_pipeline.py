"""What holds for every command that the one pipeline serves."""

import re
import shlex
from pathlib import Path

import pytest

from evalkit import api
from evalkit.persona.sources.table import source_secrets
from tests.support import whole
from tests.support.cli import evalkit
from tests.support.datasets import write_dataset
from tests.support.providers import provider
from tests.support.runs import YES
from tests.support.studies import flawed_pull, write_study

pytestmark = pytest.mark.slow

PULLS = [flawed_pull(number, (0, 1)) for number in (1, 2)]
PERSONA = "Look for bug0."

# Python imports this as it starts, so each zone's process writes down the environment that it was given.
WITNESS = """
import os, pathlib, sys
for word in sys.orig_argv:
    if word.endswith(".zone"):
        path = pathlib.Path(__file__).with_name(f"{word.split('.')[-2]} process {os.getpid()}.env")
        path.write_text(" ".join(os.environ.values()))
"""


def reviewing(seen):
    return "This is bug0." if "<diff>" not in seen.prompt else "src/a0.py:2: This is bug0."


@pytest.mark.parametrize(("command", "task"), [("run", "hunk"), ("run", "pr"), ("study", "hunk")])
def test_a_dry_run_calls_no_model_and_its_counts_bound_the_real_run_s(tmp_path, command, task):
    with provider(reviewing) as reviewer, provider(whole.same_bug) as judge:
        models, judges = {"m": reviewer.spec("openai")}, {"j": judge.spec("openai")}
        study = write_study(tmp_path, {"alice": PERSONA}, models, judges, PULLS, task=task, repeats=2)

        def run(**flags):
            flags |= {"outdir": tmp_path / "out", "check_judge": False}
            if command == "study":
                return api.study(study, **flags)
            files = {"dataset": tmp_path / "team.jsonl", "persona": tmp_path / "persona0.md"}
            named = {"review_model": models["m"], "judge_model": judges["j"]}
            return api.persona_eval(task=task, controls="full", **files, **named, **flags)

        expected = run(dry_run=True)
        assert (reviewer.seen, judge.seen) == ([], [])
        result = run()
    assert result.exit_code == 0
    assert 0 < len(reviewer.seen) <= expected.review.calls
    assert 0 < len(judge.seen) <= expected.judge.calls
    assert result.calls.made == len(reviewer.seen) + len(judge.seen)


@pytest.fixture
def secrets_seen(tmp_path, monkeypatch):
    """Return a function that runs a command, and gives the sources' secrets that each process of it had."""
    monkeypatch.chdir(tmp_path)
    write_dataset(tmp_path, PULLS[0])
    (witness := tmp_path / "witness").mkdir()
    (witness / "sitecustomize.py").write_text(WITNESS)
    env = {name: f"secret-of-{name}" for name in source_secrets()} | {"PYTHONPATH": witness}

    def run(*words):
        evalkit(*words, env=env)
        found = {}
        for path in witness.glob("*.env"):
            who = path.stem.rstrip("0123456789 ")
            found[who] = found.get(who, set()) | set(re.findall(r"secret-of-(\w+)", path.read_text()))
            path.unlink()
        return found

    return run


def test_only_prep_gets_a_source_s_secrets_and_a_dry_run_starts_no_command(secrets_seen):
    judge = "--judge-cmd", f"env > 'witness/judge command.env'; {YES}", "--no-check-judge"
    reviewer = "--broker-cmd", f"env > {shlex.quote(f'{Path.cwd()}/witness/review command.env')}; echo Hm."
    run = "persona-eval", "--dataset", "team.jsonl", "--controls", "none", *reviewer, *judge
    zones = {"prep process": set(source_secrets()), "review process": set(), "judge process": set()}
    assert source_secrets()
    assert secrets_seen(*run, "--dry-run") == zones
    assert secrets_seen(*run) == zones | {"review command": set(), "judge command": set()}

    files = "eval-run/reviews/widgets-1.review.jsonl", "eval-run/truth/widgets-1.jsonl", "scores.jsonl"
    for judged in (["eval-run"], files):
        seen = secrets_seen("judge", *judged, *judge, "--fresh")
        assert seen == {"judge process": set(), "judge command": set()}


def test_the_zones_of_a_hosted_model_get_no_source_s_secret_in_a_study(secrets_seen, tmp_path):
    with provider(reviewing) as reviewer, provider(whole.same_bug) as judge:
        study = write_study(
            tmp_path, {}, {"m": reviewer.spec("openai")}, {"j": judge.spec("openai")}, PULLS[:1]
        )
        seen = secrets_seen("study", study, "--no-check-judge")
    assert seen == {"prep process": set(source_secrets()), "review process": set(), "judge process": set()}
    assert "secret-of" not in str([*reviewer.seen, *judge.seen])
