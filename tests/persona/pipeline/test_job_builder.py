import re
from pathlib import Path

import pytest

from evalkit.persona.pipeline.plan import RunPlan
from evalkit.persona.settings import PersonaSettings
from tests.support.cli import evalkit_json
from tests.support.machine import CHECKOUT


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({}, ""),
        ({"sandbox": "docker", "memory": 99, "mount": (Path("m"),), "timeout": 5, "jobs": 2}, ""),
        ({"review_model": "llama:demo", "temperature": 0, "max_tokens": 9, "context_tokens": 999}, ""),
        (
            {"broker_cmd": "cat", "sandbox": "docker", "image": "i", "memory": 99, "mount": (Path("m"),)},
            "--sandbox --image --mount --memory",
        ),
        (
            {"review_model": "openai:a", "gpu": True, "ray": "h:1", "context_tokens": 999},
            "--gpu --ray --context-tokens",
        ),
        ({"broker_cmd": "cat", "judge_model": "llama:demo", "gpu": True, "image": "i"}, "--image"),
        ({"review_cmd": "cat", "temperature": 0, "max_tokens": 9}, "--temperature --max-tokens"),
        ({"judge_prompts": Path("p")}, "--judge-prompts"),
        ({"reviewer": "bob", "refresh": True}, "--reviewer --refresh"),
        ({"context": "hunk", "context_chars": 5}, "--context-chars"),
        ({"dataset": Path("d"), "github_url": "http://127.0.0.1:9"}, "--github-url"),
        ({"only_changed": True, "max_findings": 3}, "--only-changed --max-findings"),
        ({"task": "pr", "only_changed": True, "context": "hunk"}, "--context"),
        ({"findings": Path("f"), "clean": ("Fine.",), "persona": Path("p")}, "--clean --persona"),
        ({"gateway_calls": 3, "clone": (Path("c"),)}, "--gateway-calls --clone"),
        ({"dry_run": True, "min_recall": 0.5}, "--min-recall"),
    ],
)
def test_each_flag_without_effect_is_named_and_no_other(settings, idle):
    warnings = map(str, RunPlan.of(PersonaSettings(example=True, **settings)).notices)
    named = [flag for one in warnings for flag in re.findall(r"--[a-z-]+", one.partition("no effect")[0])]
    assert sorted(named) == sorted(idle.split())


@pytest.mark.slow
def test_a_flag_that_is_given_twice_is_a_warning_in_the_result(tmp_path):
    personas = [
        word for name in ("tidy", "careful") for word in ("--persona", CHECKOUT / "personas" / f"{name}.md")
    ]
    summary = evalkit_json("persona-eval", "--example", "--prs", 101, *personas, cwd=tmp_path)
    assert [one for one in summary["warnings"] if one.startswith("--persona is given 2 times")]
    assert summary["settings"]["persona"]["name"] == "careful.md"
