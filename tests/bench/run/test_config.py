import json
import re

import pytest

from evalkit.bench.run.config import read_bench
from evalkit.bench.run.saved import read_saved
from evalkit.errors import EvalkitError

GOOD = """anchor = "small"
comparisons = 60
traits = ["humorous", "Open-Ended"]

[models]
small = "llama:smol.gguf"
mine = { cmd = "python3 my_model.py" }
earlier = { responses = "answers.jsonl" }
pirate = { model = "llama:smol.gguf", persona = "pirate.md" }

[judges]
one = "openai:some-model"
two = { cmd = "claude -p" }
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "smol.gguf").touch()
    (tmp_path / "empty.md").write_text("---\nreviewer: alice\n---\n")
    (tmp_path / "pirate.md").write_text("---\nreviewer: alice\n---\nTalk like a pirate.\n")
    (tmp_path / "answers.jsonl").write_text('{"question": "humorous-01", "response": "Ha."}\n')
    (tmp_path / "slop.jsonl").write_text('{"id": "humorous-01", "trait": "slop", "question": "Why?"}\n')
    (tmp_path / "BENCH.toml").write_text(GOOD)
    return tmp_path / "BENCH.toml"


def test_every_kind_of_entry_is_read_with_paths_from_the_files_folder(path):
    bench = read_bench(path)
    assert {trait: len(asked) for trait, asked in bench.questions.items()} == {
        "humorous": 30,
        "open_ended": 30,
    }
    assert bench.models["small"].source.target == str(path.with_name("smol.gguf"))
    assert bench.models["pirate"].persona.text == "Talk like a pirate."
    assert bench.baseline("pirate") == "small"
    assert bench.private_files == [path.with_name("answers.jsonl")]
    assert [spec.kind for spec in bench.judges.values()] == ["openai", "command"]


def test_a_bom_crlf_and_no_final_newline_change_nothing(path):
    clean = read_bench(path)
    for name in ("BENCH.toml", "pirate.md", "answers.jsonl"):
        file = path.with_name(name)
        file.write_bytes(("\ufeff\n" + file.read_text().strip()).replace("\n", "\r\n").encode())
    assert read_bench(path) == clean


def test_traits_default_to_all_that_the_questions_cover(path):
    path.write_text(re.sub("traits.*", "", GOOD))
    assert len(read_bench(path).questions) == 30
    path.write_text(re.sub("traits.*", 'questions = "slop.jsonl"', GOOD))
    assert list(read_bench(path).questions) == ["slop"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (GOOD, "# nothing\n", "BENCH.toml is empty"),
        ("comparisons", "comparisions", '"comparisions" is not a key here. Did you mean "comparisons"?'),
        ("[judges]", "[Judges]", 'Did you mean "judges"?'),
        ('"humorous"', '"humourous"', 'traits: "humourous" is not a trait. Did you mean "humorous"?'),
        ('["humorous", "Open-Ended"]', "[]", "traits must list names"),
        (
            'anchor = "small"',
            'anchor = "smal"',
            'the anchor "smal" is not in [models]. Did you mean "small"?',
        ),
        ('anchor = "small"', "", "names no anchor"),
        ('anchor = "small"', "anchor = 7", "anchor must be text"),
        ('anchor = "small"', "anchor = “small”", "line 1"),
        ("60", "0", "from 1 to 10,000"),
        ("60", "true", "whole number"),
        ("60", "9" * 5000, "not valid TOML"),
        ("60", "[" * 5000, "nested too deeply"),
        ("60", "60\nversion = 2\nfuture = 1", "from a newer evalkit"),
        ("60", "60\n#" + "x" * 2**20, "over the limit of 1 MiB"),
        ("60", '60\nquestions = "slop.jsonl"', "slop.jsonl has no question for humorous"),
        (
            '{ cmd = "python3',
            '{ cmnd = "python3',
            'models.mine: "cmnd" is not a key here. Did you mean "cmd"?',
        ),
        ('{ cmd = "python3 my_model.py" }', '"python3 my_model.py"', 'is written { cmd = "..." }'),
        ('{ cmd = "python3 my_model.py" }', '{ cmd = "a", model = "llama:demo" }', "exactly one of"),
        ('{ cmd = "python3 my_model.py" }', "3", "models.mine: write a model in quotes"),
        ("mine =", "gpt-4.1 =", "a name with a dot needs quotes"),
        ("mine =", '"a\\u001b" =', "printable characters"),
        ("mine =", "small =", "give each name once"),
        ("openai:", "opnai:", "judges.one: 'opnai:some-model' is not a model. The nearest form is openai:"),
        ("openai:some-model", "overlap", "overlap only judges the persona eval"),
        ('two = { cmd = "claude -p" }', "comparisons = 3", "Move it above the first [table]"),
        (GOOD[GOOD.index("[judges]") :], "", "[judges] has 0"),
        (GOOD[GOOD.index("mine") : GOOD.index("[judges]")], "", "[models] has 1"),
        ("[models]", "[models]\n" + "".join(f'm{n} = "llama:demo"\n' for n in range(200)), "2 to 200"),
        ('"pirate.md"', '"pirat.md"', 'Did you mean "pirate.md"?'),
        ('"pirate.md"', '"empty.md"', "has no persona text"),
        ("llama:smol.gguf", "llama:small.gguf", 'Did you mean "smol.gguf"?'),
        ('"answers.jsonl"', '"answers.jsonl", persona = "pirate.md"', "cannot change saved answers"),
    ],
    ids=lambda text: re.sub(r"\W+", " ", text)[:30],
)
def test_bad_input_is_refused_with_its_place_and_the_nearest_valid_value(path, old, new, message):
    path.write_text(GOOD.replace(old, new))
    with pytest.raises(EvalkitError, match=re.escape(message)) as refusal:
        read_bench(path)
    assert refusal.value.exit_code == 1
    assert str(path.parent) in str(refusal.value)


def saved(tmp_path, lines, name="mine"):
    (tmp_path / "saved.jsonl").write_text("\n".join(map(json.dumps, lines)))
    answers = read_saved(tmp_path / "saved.jsonl", name, {"1": ["Who?"], "2": ["When, and where?"]}).answers
    return {question: line.response for question, line in answers.items()}


def test_saved_answers_may_have_numbers_for_ids_repeats_and_other_questions(tmp_path):
    one = {"model": "any name", "question": 1, "response": "a", "version": "2024-08"}
    assert saved(tmp_path, [one, one, {"question": "9", "response": "b"}]) == {"1": "a"}


def test_of_several_models_saved_answers_the_entrys_own_are_taken(tmp_path):
    lines = [{"model": model, "question": "1", "response": model} for model in ("mine", "other")]
    assert saved(tmp_path, lines) == {"1": "mine"}
    with pytest.raises(EvalkitError, match=r'named models.*Did you mean "other"'):
        saved(tmp_path, lines, "others")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "holds no answers"),
        ([{"question": "1", "text": "a"}], 'line 1: the key "response" is missing'),
        ([{"question": "Why?", "response": "a"}], 'must hold an id, like "1"'),
        ([{"question": "1", "response": text} for text in "ab"], "answer 2 is a second, different answer"),
        ([{"question": "1", "response": "a" * (2**20 + 1)}], "over the limit"),
        ([{"question": "1", "response": "a", "evalkit_version": 2}], "from a newer evalkit"),
        ([{"model": "other", "question": "1", "response": "a", "evalkit_version": 1}], 'none is "mine"'),
    ],
)
def test_bad_saved_answers_are_refused(tmp_path, lines, message):
    with pytest.raises(EvalkitError, match=message):
        saved(tmp_path, lines)
