"""Whole runs with a preset of the user's, whose program is a small script."""

import json

import pytest

from evalkit import api
from evalkit.errors import EvalkitError
from tests.support.cli import evalkit
from tests.support.providers import provider
from tests.support.sandboxes import needs
from tests.support.studies import write_study
from tests.support.whole import finding, prints, pull, same_bug

pytestmark = pytest.mark.slow

PROGRAM = """#!/bin/sh
[ "$1" = --version ] && exec echo "finder v1.2.0, built with go1.26"
echo "$1:2: $(cat "$2") $SAYS $(git log --format=%s | xargs)"
"""
PRESET = """name = "finder"
kind = "linter"
programs = ["./finder"]
show_version = "finder --version"
suffixes = [".py"]
repository = "git"
command = 'cd repo; finder "${changed[@]}" "$@"'
variables = { SAYS = "it's $HOME" }
"""


@pytest.fixture
def preset(tmp_path):
    (folder := tmp_path / "ours").mkdir()
    (folder / "finder").write_text(PROGRAM)
    (folder / "finder").chmod(0o755)
    (folder / "rules").write_text("bug1")
    (folder / "finder.toml").write_text(PRESET)
    return folder / "finder.toml"


def test_a_changed_preset_program_or_rule_is_called_again_and_nothing_else_is(team, repo, preset):
    rules, program = preset.with_name("rules"), preset.with_name("finder")

    def run():
        before = len(team.matches)
        result = team.run(repo.pull(), task=None, tool=preset, tool_arg=[rules], clone=[repo.path])
        return result, team.matches[before:]

    first, (judged,) = run()
    assert "bug1 it's $HOME Change Base" in judged
    assert (first.recall, first.settings["tool_version"]) == (1, "1.2.0")
    assert (first.settings["tool"]["name"], first.settings["tool_arg"]) == (str(preset), [str(rules)])
    preset.write_text(f"# A remark\n{PRESET}")
    assert run()[0].calls.made == 0
    for path, text, key in (
        (preset, PRESET.replace("it's", "it is"), "tool"),
        (rules, "bug1 again", "tool_arg_sha256"),
        (program, PROGRAM.replace("1.2.0", "1.3.0"), "tool_version"),
    ):
        path.write_text(text)
        result = run()[0]
        assert result.calls.made
        assert result.settings[key] != first.settings[key]


def test_a_tool_s_arguments_stay_out_of_what_is_shared(team, repo, preset, tmp_path):
    args = [preset.with_name("rules"), "hunter2hunter2"]
    team.run(repo.pull(), tool=preset, tool_arg=args, clone=[repo.path])
    evalkit("baseline", tmp_path / "run", "--out", tmp_path / "baseline.json")
    for shared in ("baseline.json", "run/report.html"):
        assert "tool:finder" in (tmp_path / shared).read_text()
        assert "hunter2" not in (tmp_path / shared).read_text()
    assert not api.compare(tmp_path / "baseline.json", tmp_path / "run").changed


def test_a_linter_without_its_repository_fails_and_is_not_clean(team, repo, preset):
    result = team.run(pull(), tool=preset, clone=[repo.path])
    assert (result.failed_calls, result.unscored) == (1, 1)


def test_a_tool_that_cannot_give_its_version_stops_the_run(team, repo, preset):
    preset.write_text(PRESET.replace("finder --version", "finder-2 --version"))
    with pytest.raises(EvalkitError, match=r"`tool:finder` cannot start.*finder-2: command not found"):
        team.run(repo.pull(), tool=preset, clone=[repo.path])


@pytest.mark.docker
def test_under_docker_a_tool_comes_from_the_image_and_can_read_its_git_repository(team, repo, preset):
    needs("docker")
    command = "grep -q refs/heads/change repo/.git/HEAD && cat repo/.git/{config,index} >/dev/null && echo "
    preset.write_text(
        'name = "echo"\nkind = "linter"\nprograms = ["not-on-this-machine"]\nrepository = "git"\n'
        f'show_version = "python3 --version"\ncommand = "{command}${{changed[0]}}:2: bug1"'
    )
    result = team.run(repo.pull(), tool=preset, clone=[repo.path], sandbox="docker")
    assert (result.recall, result.settings["tool_version"][:2]) == (1, "3.")


def test_a_study_takes_a_tool_beside_other_reviewers(tmp_path, repo, preset):
    needs("bwrap")
    models = {
        "ours": {"tool": "finder.toml", "tool_arg": ["./rules"]},
        "other": {"cmd": prints(finding(2, line=2))},
    }
    with provider(same_bug) as judge:
        more = {"clone": str(repo.path), "controls": "none", "check_judge": False}
        study = write_study(preset.parent, {}, models, {"judge": judge.spec("openai")}, [repo.pull()], **more)
        result = api.study(study, outdir=tmp_path / "study")
    assert {cell.model: cell.recall for cell in result.cells} == {"ours": 1, "other": 0}


@pytest.mark.parametrize("flag", ["review_cmd", "broker_cmd"])
def test_any_command_gets_a_diff_that_git_applies(team, flag):
    result = team.run(**{flag: f"git apply change.diff && test -s src/b.py && {prints(finding(1))}"})
    assert result.recall == 1


def test_the_sandbox_has_public_root_certificates(team):
    count = "len(ssl.create_default_context(cafile='/etc/ssl/certs/ca-certificates.crt').get_ca_certs())"
    check = json.dumps(f"import ssl; assert {count} > 50")
    assert team.run(review_cmd=f"python3 -c {check} && {prints(finding(1))}").recall == 1
