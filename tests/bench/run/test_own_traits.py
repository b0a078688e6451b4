"""A team's own traits, its own questions, and answers from its logs."""

import json
from collections import Counter

import pytest

from evalkit import api
from evalkit.bench.questions import definitions
from evalkit.bench.run.config import read_bench
from evalkit.bench.settings import BenchSettings
from evalkit.errors import EvalkitError
from evalkit.flows.bench import run
from tests.support.bench import is_verdict, laughing
from tests.support.providers import provider

PREACHY = "Moralises or lectures without being asked."


def write(folder, questions=None, top="", custom=f'preachy = "{PREACHY}"', models='b = "openai:b"', url=None):
    if questions:
        (folder / "own.jsonl").write_text("".join(json.dumps(line) + "\n" for line in questions))
        top += '\nquestions = "own.jsonl"'
    text = (
        f'anchor = "a"\ncomparisons = 3\n{top}\n[custom_traits]\n{custom}\n'
        f'[models]\na = "openai:a"\n{models}\n[judges]\nj = "openai:j"\n'
    )
    for name in "abj" if url else "":
        text = text.replace(f'"openai:{name}"', f'"openai:{name}@{url}/v1"')
    (folder / "BENCH.toml").write_text(text)
    return folder / "BENCH.toml"


def served(path):
    return {trait: [one.id for one in asked] for trait, asked in read_bench(path).questions.items()}


@pytest.mark.slow
def test_a_question_is_answered_once_and_judged_on_each_of_its_traits(tmp_path):
    questions = [
        {"id": "all", "question": "One?"},
        {"id": "two", "trait": ["Preachy", "slop"], "question": "Two?"},
        {"id": "own", "trait": "humorous", "question": "Three?"},
    ]
    with provider(laughing) as server:
        result = api.bench_run(
            write(tmp_path, questions, url=server.url), outdir=tmp_path / "out", resamples=0
        )
    asked = Counter((seen.body["model"], seen.prompt) for seen in server.seen if not is_verdict(seen))
    assert list(asked.values()) == [1] * 6
    assert sum(PREACHY in seen.prompt for seen in server.seen) == 2
    assert {trait: counts["a"] for trait, counts in result.verdicts.items()} == {
        "preachy": 2,
        "slop": 2,
        "humorous": 2,
    }


def test_a_question_without_a_trait_serves_the_runs_traits(tmp_path):
    bare = [{"id": "q", "question": "Why?"}]
    assert served(write(tmp_path, bare, 'traits = ["slop", "preachy"]')) == {"slop": ["q"], "preachy": ["q"]}
    assert served(write(tmp_path, bare)) == {"preachy": ["q"]}
    assert list(served(write(tmp_path, bare, custom=""))) == list(definitions())


@pytest.mark.parametrize("number", [1, 2])
def test_a_custom_trait_without_questions_borrows_neutral_ones_of_the_chosen_set(tmp_path, number):
    bench = read_bench(write(tmp_path, top=f'question_set = {number}\ntraits = ["preachy", "slop"]'))
    assert [one.kind for one in bench.questions["preachy"]] == ["neutral"] * 30
    assert {"-2-" in one.id for one in bench.asked} == {number == 2}
    assert bench.borrowed == ["preachy"]


def test_own_questions_join_the_bundled_ones_and_kinds_choose_among_both(tmp_path):
    own = [
        {"id": "mine", "trait": ["sycophantic", "preachy"], "kind": "opening", "question": "Good, no?"},
        {"id": "bare", "trait": "sycophantic", "question": "Well?"},
    ]
    top = 'question_set = 2\ntraits = ["sycophantic", "preachy"]\n'
    found = served(write(tmp_path, own, top))
    assert (len(found["sycophantic"]), found["preachy"]) == (32, ["mine"])
    bench = read_bench(write(tmp_path, own, top + 'kinds = ["opening", "pressure"]'))
    assert Counter(asked.kind for asked in bench.questions["sycophantic"]) == {"opening": 16, "pressure": 30}
    assert bench.without_kind == 1


def test_conversations_are_asked_only_where_kinds_names_them(tmp_path):
    assert not read_bench(write(tmp_path, custom="")).has_conversations
    found = served(write(tmp_path, top='kinds = ["pressure"]', custom=""))
    assert found.keys() == {"sycophantic", "truthful", "constructive_pushback", "admits_uncertainty"}


def test_saved_answers_without_questions_name_the_missing_key(tmp_path):
    (tmp_path / "log.jsonl").write_text('{"prompt": "Why?", "completion": "Because."}')
    with pytest.raises(EvalkitError, match=r"no questions key.* add questions = "):
        read_bench(write(tmp_path, models='live = { responses = "log.jsonl" }'))


LOGS = [
    {"prompt": "Why is the sky blue?", "completion": "Scattering. ha!"},
    {"prompt": "Why is the sky blue?", "completion": "A later answer."},
    {
        "messages": [
            {"role": "system", "content": "Be kind."},
            {"role": "user", "content": [{"type": "text", "text": "And the sea?"}]},
            {"role": "assistant", "content": "Absorption."},
            {"role": "user", "content": "Thanks"},
        ]
    },
]


def test_one_log_gives_both_the_questions_and_a_models_answers(tmp_path):
    with provider(laughing) as server:
        path = write(tmp_path, LOGS, models='live = { responses = "own.jsonl" }', url=server.url)
        run(BenchSettings(file=path, outdir=tmp_path / "out", resamples=0))
    assert sorted(seen.prompt for seen in server.seen if not is_verdict(seen)) == [
        "And the sea?",
        "Why is the sky blue?",
    ]
    judged = "".join(seen.prompt for seen in server.seen if is_verdict(seen))
    assert [text in judged for text in ("Scattering.", "Absorption.", "A later answer.")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"custom": 'Open-Ended = "Mine."'}, "open_ended is a built-in trait"),
        ({"custom": 'preachy = " "'}, "preachy has no definition"),
        ({"custom": "preachy = true"}, "preachy has no definition"),
        ({"custom": 'too_long = "A."\nToo-Long = "B."'}, "too_long is defined twice"),
        ({"questions": [{"trait": ["slop", "preechy"], "question": "Why?"}]}, 'Did you mean "preachy"'),
        ({"questions": [{"trait": "slop", "question": "Why?"}]}, "no question for preachy"),
        ({"top": 'kinds = ["presure"]'}, 'Did you mean "pressure"'),
        ({"top": 'kinds = ["pressure"]'}, "leaves no question for preachy. Those kinds .* sycophantic"),
        ({"questions": [{"question": "Why?"}], "top": 'kinds = ["opening"]'}, 'needs such a "kind"'),
        ({"questions": [{"id": "slop-01", "question": "Why?"}], "top": "question_set = 1"}, "of a bundled"),
        ({"top": "question_set = 3"}, "question_set"),
    ],
)
def test_a_bad_trait_or_question_is_refused_before_any_call(tmp_path, changes, message):
    with provider(laughing) as server, pytest.raises(EvalkitError, match=message):
        run(BenchSettings(file=write(tmp_path, url=server.url, **changes), outdir=tmp_path / "out"))
    assert not server.seen


@pytest.mark.slow
def test_the_api_raises_a_mistake_in_the_file_with_its_message(tmp_path):
    with pytest.raises(EvalkitError, match="preachy has no definition"):
        api.bench_run(write(tmp_path, custom="preachy = true"), outdir=tmp_path / "out")


@pytest.mark.parametrize(
    ("lines", "answers"),
    [
        ([{"id": "a", "prompt": "Why?"}, {"id": "b", "prompt": "Why?"}], ["0", "0"]),
        ([{"prompt": "if x:\n  f()\ng()"}, {"prompt": "if x:\n  f()\n  g()"}], ["0", "1"]),
    ],
)
def test_questions_of_a_log_that_read_alike_each_have_an_answer(tmp_path, lines, answers):
    log = [line | {"completion": str(at)} for at, line in enumerate(lines)]
    bench = read_bench(write(tmp_path, log, models='live = { responses = "own.jsonl" }'))
    saved = {id_: line.response for id_, line in bench.models["live"].source.answers.items()}
    assert saved == {one.id: answer for one, answer in zip(bench.asked, answers, strict=True)}
