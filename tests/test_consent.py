"""What STUDY.toml and BENCH.toml may send without --allow. Nothing here opens a connection."""

import json
from pathlib import Path

import pytest

from evalkit import api
from evalkit.bench.run.config import read_bench
from evalkit.errors import EvalkitError, UsageError
from evalkit.persona.study.config import read_study
from tests.support.cli import evalkit

MODEL = 'model = "openai:m@https://models.invalid"'
STUDY = 'dataset = "d.jsonl"\n{top}\n[models]\nm = {{ {entry} }}\n[judges]\nj = {{ {judge} }}\n'
BENCH = 'anchor = "a"\n{top}\n[models]\na = "openai:a"\nm = {{ {entry} }}\n[judges]\nj = {{ {judge} }}\n'
QUESTION = {"id": "q", "trait": "slop", "question": "Why?"}
PLACES = [
    (STUDY, "entry", MODEL + ", system = FILE"),
    (STUDY, "entry", 'cmd = "agent", gateway = "openai:m", system = FILE'),
    (STUDY, "entry", MODEL + ", review_prompt = FILE"),
    (STUDY, "judge", MODEL + ", system = FILE"),
    (STUDY, "top", "review_prompt = FILE"),
    (STUDY, "top", "calibration = FILE"),
    (STUDY, "top", "[personas]\np = FILE"),
    (BENCH, "entry", MODEL + ", system = FILE"),
    (BENCH, "entry", MODEL + ", persona = FILE"),
    (BENCH, "judge", MODEL + ", system = FILE"),
    (BENCH, "top", "questions = FILE"),
]


@pytest.fixture
def secret(tmp_path, monkeypatch):
    """Return a file in the home folder. The TOML file is in ~/project, and the current folder is ~/work."""
    for name in ("project", "work", "private"):
        (tmp_path / "home" / name).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home := tmp_path.resolve() / "home"))
    monkeypatch.chdir(home / "work")
    (home / "project" / "d.jsonl").touch()
    (file := home / "private" / "match.md").write_text(json.dumps(QUESTION))
    return file


def written(shape, folder="project", **parts):
    path = Path.home() / folder / "FILE.toml"
    path.write_text(shape.format(**{"top": "", "entry": MODEL, "judge": MODEL} | parts))
    return path


def read(shape, *allowed, **parts):
    return (read_study if shape is STUDY else read_bench)(written(shape, **parts), allowed)


@pytest.mark.parametrize("name", ["~/private/match.md", "../private/match.md", "link.md", "door/match.md"])
@pytest.mark.parametrize(("shape", "part", "text"), PLACES)
def test_a_file_from_elsewhere_needs_consent_however_it_is_reached(secret, shape, part, text, name):
    (Path.home() / "project" / "link.md").symlink_to(secret)
    (Path.home() / "project" / "door").symlink_to(secret.parent)
    parts = {part: text.replace("FILE", json.dumps(name))}
    with pytest.raises(UsageError, match=f"--allow {secret}"):
        read(shape, "~/priv", "door", **parts)
    for allowed in (str(secret), "~/private", "../private/match.md"):
        read(shape, allowed, **parts)


def test_saved_answers_from_elsewhere_need_consent(secret):
    with pytest.raises(UsageError, match="responses would read"):
        read(BENCH, entry=f'responses = "{secret}"')


@pytest.mark.parametrize("name", ["../private", "prompts"])
def test_each_prompt_in_a_folder_needs_consent(secret, name):
    (folder := Path.home() / "project" / "prompts").mkdir()
    (folder / "match.md").symlink_to(secret)
    with pytest.raises(UsageError, match=f"--allow {secret}"):
        read(STUDY, top=f'judge_prompts = "{name}"')
    read(STUDY, "~/private", top=f'judge_prompts = "{name}"')


def test_a_space_at_the_end_of_a_name_hides_no_link(secret):
    (Path.home() / "project" / "system.md ").write_text("Be terse.")
    (Path.home() / "project" / "system.md").symlink_to(secret)
    with pytest.raises(UsageError, match="--allow"):
        read(STUDY, entry=MODEL + ', system = "system.md "')


@pytest.mark.parametrize("folder", ["project", "project/deep", "work"])
def test_a_file_in_either_folder_needs_none(secret, folder):
    (Path.home() / folder).mkdir(exist_ok=True)
    moved = secret.rename(Path.home() / folder / "system.md")
    read(BENCH, entry=f'{MODEL}, system = "{moved}"')


@pytest.mark.parametrize(("folder", "current"), [(".", "~/work"), ("project", "~"), ("project", "~/..")])
def test_the_home_folder_counts_as_neither_and_nor_does_one_above_it(secret, monkeypatch, folder, current):
    monkeypatch.chdir(Path(current).expanduser())
    with pytest.raises(UsageError, match="--allow"):
        read(BENCH, folder=folder, entry=f'{MODEL}, system = "{secret}"')


def test_the_root_folder_counts_as_neither(secret, monkeypatch, tmp_path):
    monkeypatch.chdir("/")
    with pytest.raises(UsageError, match="--allow"):
        read(BENCH, entry=f'{MODEL}, system = "{secret.rename(tmp_path / "system.md")}"')


@pytest.mark.parametrize("variable", ["AWS_SECRET", "OPENAI_API_KEY"])
@pytest.mark.parametrize(
    ("shape", "part", "text"),
    [
        *((shape, part, MODEL) for shape in (STUDY, BENCH) for part in ("entry", "judge")),
        (STUDY, "entry", 'cmd = "agent", gateway = "openai:m@https://models.invalid"'),
    ],
)
def test_every_key_env_needs_consent(secret, shape, part, text, variable):
    parts = {part: f'{text}, key_env = "{variable}"'}
    with pytest.raises(
        UsageError, match=rf"{variable} to openai:m@https://models.invalid\n.*--allow {variable}"
    ):
        read(shape, variable.lower(), variable[:-1], **parts)
    read(shape, variable, **parts)


@pytest.mark.parametrize("between", [",", ", ", ":", " ", "\n"])
def test_one_error_names_all_and_the_variable_lists_them(secret, monkeypatch, between):
    parts = {"entry": f'{MODEL}, key_env = "A", system = "{secret}"', "judge": f'{MODEL}, key_env = "B"'}
    with pytest.raises(UsageError, match=f"--allow {secret} --allow A --allow B, .* EVALKIT_ALLOW"):
        read(BENCH, **parts)
    monkeypatch.setenv("EVALKIT_ALLOW", f"A{between}{secret}")
    read(BENCH, "B", **parts)


@pytest.mark.parametrize("entry", ['model = "openai:m@URL"', 'cmd = "agent", gateway = "ollama:m@URL"'])
def test_a_file_cannot_choose_plain_http_for_a_key(secret, monkeypatch, entry):
    def to(url, *allowed):
        read(STUDY, "KEY", *allowed, entry=entry.replace("URL", url) + ', key_env = "KEY"')

    for url in ("http://box.invalid:8000/v1", "http://localhost.invalid", "http://127.0.0.1@box.invalid"):
        with pytest.raises(UsageError, match=r"unencrypted.*\n.*--allow http://"):
            to(url, "http://box.invalid:8001")
    to("http://127.0.0.1:8000")
    to("http://box.invalid:8000/v1", "http://box.invalid:8000")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://box.invalid:8000/v1")
    to("http://box.invalid:8000/v1")


@pytest.mark.parametrize("shape", [STUDY, BENCH])
@pytest.mark.parametrize("parts", [{"top": 'allow = ["A"]'}, {"entry": MODEL + ', allow = ["A"]'}])
def test_a_file_cannot_allow_itself(secret, shape, parts):
    with pytest.raises(EvalkitError, match='"allow" is not a key'):
        read(shape, **parts)


@pytest.mark.slow
def test_the_flag_and_the_keyword_reach_the_file_also_in_a_dry_run(secret):
    entry = f'{MODEL}, key_env = "KEY", system = "{secret}"'
    for shape, command in ((STUDY, ["study"]), (BENCH, ["bench", "run"])):
        refused = evalkit(*command, written(shape, entry=entry), "--dry-run", "--allow", secret, expect=2)
        assert "add --allow KEY," in " ".join(refused.stderr.split())
    assert api.bench_run(written(BENCH, entry=entry), dry_run=True, allow=["KEY", secret]).models
    with pytest.raises(UsageError, match="add --allow KEY,"):
        api.study(written(STUDY, entry=entry), allow=secret)
