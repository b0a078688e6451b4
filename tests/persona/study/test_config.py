import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.settings import JudgeSettings
from evalkit.persona.study.config import read_study
from evalkit.persona.study.plan import StudyPlan
from evalkit.persona.study.settings import StudySettings
from tests.support.studies import write_study

WRONG = """
dataset = "tema.jsonl"
task = "whole"
repeat = 2
last = 0
tree = "yes"
[personas]
lost = "persona7.md"
odd = 3
newer = "newer.md"
[models]
a = "opnai:x"
b = { cmd = "cat", model = "openai:x" }
c = { model = "openai:x", temperature = 9, max_tokens = 0, efort = "low", price_in = 1 }
gpt-4.1 = "openai:x"
d = { model = "openai:x", gateway = "openai:y" }
e = "llama:none.gguf"
f = "overlap"
g = { cmd = "cat", mount = ["nowhere"] }
[judges]
one = { broker_cmd = "cat" }
repeats = 2
"""
NAMED = """
dataset: there is no file|task cannot be "whole"|"repeat" is not a key here. Did you mean "repeats"?
last must be|tree must be true or false|personas.lost: there is no file|personas.odd: name its file
personas.newer: |models.a: 'opnai:x' is not a model|models.b: give exactly one|models.c: temperature
models.c: max_tokens|models.c: "efort"|models.c: a price has two parts|models.gpt-4.1: a name with a dot
models.d: gateway serves a command|models.e: there is no file|models.f: overlap only judges
models.g.mount: there is no|judges.one: "broker_cmd" is not a key|judges.one: give exactly one
judges.repeats: repeats is a setting
"""


@pytest.fixture
def path(tmp_path):
    return write_study(tmp_path / "in", {"mine": "Be brief."}, {"m": {"cmd": "cat"}}, {"j": "overlap"})


def test_every_mistake_is_reported_at_once_by_its_key(path):
    path.with_name("newer.md").write_text("---\nevalkit_version: 2\n---\nHello")
    path.write_text(WRONG)
    with pytest.raises(EvalkitError) as raised:
        read_study(path)
    head, *lines = str(raised.value).split("\n")
    named = NAMED.strip().replace("\n", "|").split("|")
    assert [part for part in named if not any(part in line for line in lines)] == []
    assert head.endswith(f"has {len(named)} mistakes.")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("dataset = team.jsonl", "not valid TOML.*straight quotes"),
        ('task = "pr"\nrepeats =\xa02', r"line 2.*invisible character stands there \(U\+00A0\)"),
        ('```toml\ntask = "pr"\n```', "Remove the lines of ```"),
        ("version = 2", "newer evalkit"),
        ('task = "pr"', r"(?s)\[models\] has 0.*\[judges\] has 0.*dataset is missing"),
        ('dataset = "team.jsonl"\nmodels = ["openai:x"]', "models must be a table"),
    ],
)
def test_a_file_that_is_no_study_says_why(path, text, said):
    path.write_text(text)
    with pytest.raises(EvalkitError, match=said):
        read_study(path)


def test_entries_become_the_flags_of_ordinary_runs(tmp_path):
    (tmp_path / "system.md").write_text("Be terse.")
    models = {
        "reviewer": {"model": "openai:x", "effort": "low", "system": "system.md", "extra": {"top_p": 0.5}},
        "agent": {"cmd": "./agent", "gateway": "anthropic:y", "max_tokens": 9, "tree": True},
    }
    study = read_study(
        write_study(tmp_path, {"clean": "Tidy up."}, models, {"j": "overlap"}, prs=[1, "acme/widgets#2"])
    )
    assert study.values == {"dataset": tmp_path / "team.jsonl", "prs": "1,acme/widgets#2"}
    assert study.models["reviewer"].values == {
        "review_model": "openai:x",
        "review_option": ("effort=low", f"system={tmp_path}/system.md", 'extra={"top_p": 0.5}'),
    }
    assert study.models["agent"].values == {
        "review_cmd": "./agent",
        "gateway": "anthropic:y",
        "gateway_option": ("max_tokens=9",),
        "tree": True,
    }


def plan_of(folder, models=None, flags=None, **keys):
    models = models or {"m": {"cmd": "cat"}}
    study = read_study(write_study(folder, {}, models, {"j": "openai:judge"}, **keys))
    flags = flags or {}
    return StudyPlan.of(study, StudySettings(outdir=folder / "out", named=tuple(flags), **flags))


def test_the_file_takes_the_settings_of_prep_the_reviewers_and_the_judges(tmp_path):
    (tmp_path / "prompts").mkdir()
    keys = {"review_chars": 500, "controls": "full", "judge_prompts": "prompts", "check_judge": False}
    plan = plan_of(tmp_path, context="hunk", timeout=30, org="acme", **keys)
    assert plan.judge.settings == JudgeSettings(**keys | {"judge_prompts": tmp_path / "prompts"}, timeout=30)
    assert (plan.prep.settings.context, plan.prep.settings.org) == ("hunk", "acme")
    assert plan.reviewers["m"][1].model_settings.timeout == 30


def test_a_model_s_own_key_beats_a_flag_which_beats_the_top_of_the_file(tmp_path):
    models = {
        "plain": "openai:a",
        "own": {"model": "openai:b", "jobs": 3, "temperature": 1, "clean": "Fine."},
    }
    plan = plan_of(tmp_path, models, {"jobs": 1}, jobs=8, temperature=0.5, clean=["Good."])
    plain, own = (plan.reviewers[name][1] for name in models)
    assert (plain.settings.jobs, plain.settings.temperature, plain.settings.clean) == (1, 0.5, ("Good.",))
    assert (own.settings.jobs, own.model.options.temperature, own.settings.clean) == (
        3,
        1,
        ("Good.", "Fine."),
    )


def test_a_key_without_effect_is_named_as_the_file_spells_it(tmp_path):
    plan = plan_of(tmp_path, {"m": {"model": "openai:a", "gateway_calls": 2}}, {"gpu": True}, max_findings=3)
    assert [str(notice).partition(" has no effect")[0] for notice in plan.notices] == [
        "--gpu",
        "max_findings",
        "models.m: gateway_calls",
    ]


@pytest.mark.parametrize("key", ["github_url", "ray", "probe", "outdir", "min_recall", "review_cmd"])
def test_the_file_takes_no_address_and_nothing_that_belongs_to_one_command(tmp_path, key):
    with pytest.raises(EvalkitError, match=f'"{key}" is not a key here'):
        plan_of(tmp_path, **{key: "127.0.0.1:9"})


@pytest.mark.parametrize("line", ["timeout = nan", "jobs = true", "max_cost = -1", "clean = 3", "repo = 7"])
def test_a_value_outside_its_setting_s_type_or_range_is_refused(path, line):
    path.write_text(f"{line}\n{path.read_text()}")
    with pytest.raises(EvalkitError, match=f"{line.split()[0]} must be"):
        read_study(path)


@pytest.mark.parametrize(
    ("entry", "keys", "said"),
    [
        ({"findings": "none.jsonl"}, {}, "models.m.findings: there is no file"),
        ({"finding": "team.jsonl"}, {}, 'Did you mean "findings"'),
        ({"findings": "team.jsonl", "posted_by": "bot"}, {}, "exactly one of findings, posted_by"),
        ({"posted_by": "bot", "cmd": "cat"}, {}, '"cmd" is not a key here'),
        ({"posted_by": "a,b"}, {}, "models.m: .* takes one login"),
        ({"posted_by": "bot"}, {"reviewer": "bot[bot]"}, "scored against its own comments"),
        ({"posted_by": "bot"}, {"task": "hunk"}, 'models.m: .* Leave out task = "hunk"'),
        ({"cmd": "cat"}, {"rank_by": "bug"}, 'Did you mean "bugs"'),
    ],
)
def test_a_wrong_entry_of_findings_or_ranking_says_why(tmp_path, entry, keys, said):
    with pytest.raises(EvalkitError, match=said):
        plan_of(tmp_path, {"m": entry}, **keys)
