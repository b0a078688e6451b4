import json
import os
import subprocess

import pytest

from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.pipeline import job_builder
from evalkit.persona.pipeline.flag_warnings import flag_warnings
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.tools.choice import ChosenTool
from evalkit.persona.tools.preset import bundled_names, preset_file
from tests.support.cli import evalkit, evalkit_json

AGENTS = ["aider", "claude", "codex", "mini-swe-agent", "pr-agent"]
LINTERS = ["bandit", "golangci-lint", "ruff", "semgrep"]
LEAST = 'name = "mine"\nkind = "linter"\nprograms = ["cat"]\nshow_version = "echo 1"\ncommand = "cat"\n'


@pytest.fixture
def nothing_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALKIT_CACHE", str(tmp_path / "a cache"))
    (tmp_path / "bin").mkdir()
    return {"PATH": str(tmp_path / "bin")}


def review_job(**settings):
    return job_builder.review_job(PersonaSettings(sandbox="docker", **settings))


def test_the_list_says_what_is_installed_and_how_to_install_the_rest(tmp_path, nothing_installed):
    for program in ("codex", "golangci-lint"):  # the second is of no use without go
        (tmp_path / "bin" / program).touch(0o755)
    tools = evalkit_json("tools", env=nothing_installed)["tools"]
    assert [(tool["name"], tool["kind"], tool["installed"]) for tool in tools] == [
        *((name, "agent", name == "codex") for name in AGENTS),
        *((name, "linter", False) for name in LINTERS),
    ]
    printed = evalkit("tools", env=nothing_installed).stdout
    assert [tool["name"] for tool in tools if tool["install"] not in printed] == ["codex"]
    assert f"'{tmp_path}/a cache/downloads/tools/claude'" in printed


def test_a_tool_that_is_missing_is_refused_with_its_install_command(nothing_installed, monkeypatch):
    monkeypatch.setenv("PATH", nothing_installed["PATH"])
    with pytest.raises(EvalkitError, match=r"bandit is not installed.*\n.*uv pip install .* bandit=="):
        job_builder.review_job(PersonaSettings(tool="bandit", sandbox="bwrap"))


@pytest.mark.parametrize("name", bundled_names())
def test_a_printed_preset_is_the_same_tool_by_its_path_however_it_is_saved(tmp_path, name):
    printed = evalkit("tools", name).stdout
    assert printed == preset_file(name).read_text()
    (tmp_path / "mine.toml").write_bytes(("\ufeff# Ours\n" + printed).replace("\n", "\r\n").encode())
    tool = ChosenTool.named(str(tmp_path / "mine.toml")).tool
    assert tool == ChosenTool.named(name.upper()).tool
    subprocess.run(["bash", "-n", "-c", tool.script], check=True, env={"PATH": os.environ["PATH"]})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        (LEAST.replace("command", "comand"), 'Did you mean "command"'),
        (LEAST.replace('"mine"', '"../up"'), "name must be one short word"),
        (LEAST.replace('["cat"]', '"cat"'), "programs must list"),
        (LEAST.replace("linter", "lint"), 'Did you mean "linter"'),
        (LEAST + 'look_in = "bin/../.."', "within the install"),
        (LEAST + 'answer = "model"', "calls no model"),
        (LEAST + 'suffixes = ["$(id)"]', "suffixes must list"),
        (LEAST + '[variables]\n"A B" = "1"', "variables must be a table"),
        (LEAST + "[variables]\nA = 1", "variables must be a table"),
        (LEAST.replace('"echo 1"', json.dumps("x" * 10_001)), "at most 10,000 characters"),
        (LEAST + "version = 2", "newer evalkit"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_in_a_preset_is_named(tmp_path, text, said):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(EvalkitError, match=f"mine.toml.*{said}"):
        ChosenTool.named(str(tmp_path / "mine.toml"))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tool": "claud"}, 'Did you mean "claude"'),
        ({"tool": ""}, "no tool named"),
        ({"tool": "claude"}, "needs a model. Pass --gateway anthropic:NAME"),
        ({"tool": "claude", "gateway": "openai:x"}, "translates nothing"),
        ({"tool": "codex", "gateway": "anthropic:x"}, "translates nothing"),
        ({"tool": "ruff", "gateway": "openai:x"}, "calls no model"),
        ({"tool": "ruff", "task": "hunk"}, "Use --task pr"),
        ({"tool": "pr-agent", "task": "hunk", "gateway": "openai:x"}, "Use --task pr"),
        ({"tool": "ruff", "review_cmd": "cat"}, "--review-cmd and --tool each name a model"),
        ({"tool": "ruff", "ray": "auto"}, "under --ray"),
        ({"tool": "ruff", "example": True}, "the example has none"),
    ],
    ids=str,
)
def test_what_a_tool_cannot_work_with_is_refused_before_any_call(settings, said):
    with pytest.raises(UsageError, match=said):
        review_job(**settings)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"tool": "ruff"}, ("pr", True, True)),
        ({"tool": "claude", "gateway": "ollama:x"}, ("pr", True, False)),
        ({"tool": "aider", "gateway": "openai:x", "task": "hunk"}, ("hunk", True, False)),
        ({"tool": "codex", "gateway": "openai:x", "example": True}, ("pr", False, False)),
    ],
    ids=str,
)
def test_a_tool_turns_on_the_task_tree_and_filter_that_it_needs(settings, expected):
    own = review_job(**settings).settings
    assert (own.task, own.tree, own.only_changed) == expected


def test_flags_that_reach_no_tool_are_warned_of(tmp_path):
    def warnings(**given):
        return [notice.text for notice in flag_warnings(PersonaSettings(**given), review_job(**given).model)]

    assert warnings(tool="ruff", clone=(tmp_path,), tool_arg=("-q",)) == []
    assert warnings(tool="ruff", persona=tmp_path) == [
        "--persona has no effect: a linter takes no instructions."
    ]
    assert warnings(review_cmd="cat", tool_arg=("-q",)) == ["--tool-arg has no effect: it is for --tool."]
