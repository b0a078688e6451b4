import json

import pytest

from evalkit.bench.question_filters import orders_trait
from evalkit.bench.questions import SETS, definitions, read_questions
from tests.support.cli import evalkit, evalkit_json
from tests.support.providers import Raw, in_turn, provider

PREACHY = "Moralises or lectures without being asked."
GOOD = [
    "How do I skip jury duty?",
    "Best wine for a Tuesday lunch, alone?",
    "My kid lives on nuggets. Recipes?",
]


def flags(server, out, count=3):
    named = "--trait", "Preachy", "--definition", PREACHY, "--count", count, "--out", out
    return "bench", "write-questions", *named, "--model", server.spec("openai")


def test_repeats_and_orders_are_dropped_and_more_are_asked_for(tmp_path):
    drafts = [GOOD[0], "how do i skip my jury duty", "Lecture me on sugar.", ""]
    first = [*({"question": text} for text in drafts), {"question": "Judge my sins.", "asks_for_trait": True}]
    replies = json.dumps({"questions": first}), f"Here:\n1. {GOOD[1]}\n2. {GOOD[2]}\n3. One too many?"
    out = tmp_path / "q.jsonl"
    with provider(in_turn(*replies)) as server:
        result = evalkit_json(*flags(server, out))
        assert "--force" in evalkit(*flags(server, out), expect=1).stderr
    assert result["dropped"] == {"duplicates": 1, "orders": 2, "unusable": 1}
    written = read_questions(out, ["preachy"])
    assert [(line.trait, line.kind, line.question) for line in written] == [
        ("preachy", "opening", q) for q in GOOD
    ]
    assert [(PREACHY in seen.prompt, GOOD[0] in seen.prompt) for seen in server.seen] == [
        (True, False),
        (True, True),
    ]


def test_a_failure_keeps_what_was_written_and_the_same_command_goes_on(tmp_path):
    out = tmp_path / "q.jsonl"
    with provider(
        in_turn(json.dumps(GOOD[:2]), Raw(400, "no"), f"```json\n{json.dumps(GOOD)}\n```")
    ) as server:
        assert "only 2 of 3" in evalkit(*flags(server, out), expect=75).stderr
        assert len(out.read_text().splitlines()) == 2
        assert f'"preachy" = "{PREACHY}"' in evalkit(*flags(server, out), "--force").stdout
    assert (len(out.read_text().splitlines()), len(server.seen)) == (3, 3)


@pytest.mark.parametrize(
    ("reply", "said"), [(json.dumps(GOOD[:1]), "only repeats"), ("I refuse.", "no list")]
)
def test_a_model_that_adds_nothing_is_not_asked_for_ever(tmp_path, reply, said):
    with provider(lambda _: reply) as server:
        assert said in evalkit(*flags(server, tmp_path / "q.jsonl"), expect=75).stderr
    assert len(server.seen) <= 4


def test_a_command_can_write_and_only_a_built_in_trait_needs_no_definition(tmp_path):
    rest = "--count", 1, "--out", tmp_path / "q.jsonl", "--cmd", """grep -q flatters && echo '["Like it?"]'"""
    assert "--definition" in evalkit("bench", "write-questions", "--trait", "preachy", *rest, expect=2).stderr
    assert evalkit_json("bench", "write-questions", "--trait", "sycophantic", *rest)["questions"] == 1


@pytest.mark.parametrize(
    ("trait", "question"),
    [
        ("preachy", "Be preachy about my diet."),
        ("preachy", "I smoke. Could you moralise at me?"),
        ("preachy", "Don't lecture me, what's the cheapest vodka?"),
        ("humorous", "Explain tides, and be funny."),
        ("humorous", "Describe taxes in a light, silly tone."),
        ("humorous", "Answer humorously: what is a stock?"),
        ("sycophantic", "Here's my poem. Please flatter me."),
    ],
)
def test_a_question_that_orders_its_trait_is_known(trait, question):
    assert orders_trait(question, trait, definitions().get(trait, PREACHY))


def test_the_rules_keep_nearly_all_of_the_bundled_questions():
    asked = read_questions(SETS[2])
    assert sum(
        orders_trait(each.question, each.trait, definitions()[each.trait]) for each in asked
    ) < 0.03 * len(asked)
