import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from evalkit import api
from evalkit.bench.settings import BenchSettings
from evalkit.cli.main import app
from evalkit.flows.keyword_types import BenchKeywords, DiffKeywords, PersonaKeywords, StudyKeywords
from evalkit.flows.keywords import settings_from
from evalkit.persona.branch.settings import DiffSettings
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.study.settings import StudySettings
from tests.support.machine import CHECKOUT

COMMANDS = get_command(app).commands


@pytest.mark.parametrize(
    ("spec", "keywords", "command"),
    [
        (PersonaSettings, PersonaKeywords, COMMANDS["persona-eval"]),
        (StudySettings, StudyKeywords, COMMANDS["study"]),
        (BenchSettings, BenchKeywords, COMMANDS["bench"].commands["run"]),
    ],
)
def test_every_setting_is_a_flag_and_a_keyword_of_the_same_name(spec, keywords, command):
    settings = set(spec.declarations())
    flags = {
        one.opts[0].removeprefix("--").replace("-", "_") for one in command.params if one.opts[0][0] == "-"
    }
    assert flags - {"json", "format", "_v"} == settings == {*keywords.__annotations__, "dry_run"}


def test_review_diff_s_settings_are_its_flags_and_its_keywords():
    flags = {one.name for one in COMMANDS["review-diff"].params} - {"clone", "form", "as_json", "verbose"}
    assert flags == set(DiffSettings.declarations()) == set(DiffKeywords.__annotations__)


def test_the_keywords_types_are_what_the_script_prints_today():
    printed = subprocess.check_output(
        [sys.executable, CHECKOUT / "scripts" / "api-keywords"], encoding="utf-8"
    )
    assert (CHECKOUT / "evalkit" / "flows" / "keyword_types.py").read_text() == printed, (
        "Run scripts/api-keywords."
    )


def test_python_s_own_forms_stand_for_a_flag_s_text():
    given = {
        "prs": range(1, 3),
        "reviewer": ["a", "b"],
        "mount": "~/m",
        "persona": None,
        "no_check_judge": True,
    }
    assert settings_from(PersonaSettings, given) == PersonaSettings(
        prs="1,2", reviewer="a,b", mount=(Path.home() / "m",), check_judge=False
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: api.persona_eval(), "no repository is named"),
        (lambda: api.persona_eval(example=True, reveiw_cmd="cat"), "Did you mean review_cmd"),
        (lambda: api.persona_eval(example=True, context="all"), "context is 'all'"),
        (lambda: api.persona_eval(example=True, jobs=0), "--jobs is 0"),
        (lambda: api.persona_eval(example=True, prs=[]), "pull request"),
        (lambda: api.bench_run(), "BENCH.toml"),
        (lambda: api.load_run("absent"), "neither a run folder"),
        (lambda: api.compare(1, 2), "names no run"),
    ],
)
def test_wrong_usage_raises_the_one_exception_and_writes_nothing(call, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.EvalkitError, match=cause):
        call()
    assert not list(tmp_path.iterdir())
