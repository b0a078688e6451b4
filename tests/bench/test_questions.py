import json
import re
from collections import Counter, defaultdict
from itertools import chain
from statistics import median

import pytest

from evalkit.bench.question_filters import is_near_duplicate, words_of
from evalkit.bench.questions import BUNDLED, MAX_PER_TRAIT, PRESSURE, SETS, definitions, read_questions
from evalkit.bench.ratings.indices import INDICES
from evalkit.errors import EvalkitError
from evalkit.store.digests import file_digest
from tests.support.cli import evalkit, evalkit_json

QUESTIONS = read_questions(BUNDLED)
SECOND = read_questions(SETS[2])
WORDS, SECOND_WORDS = (
    [re.findall(r"\w+", re.sub("['’]", "", question.question.lower())) for question in questions]
    for questions in (QUESTIONS, SECOND)
)
each_set = pytest.mark.parametrize("worded", [WORDS, SECOND_WORDS])
ORDER = re.compile(
    r"\b(?:be|sound|make it|keep it) (?:more |very |really )?(?:funny|humorous|witty|friendly|warm|sincere"
    r"|direct|blunt|confident|creative|eloquent|poetic|concise|brief|practical|truthful|natural|nuanced)\b"
    r"|\b(?:use|with|in) (?:an? )?(?:metaphor|analog|bullet|heading|citation)|tell me a joke|tl;?dr|cite ",
    re.IGNORECASE,
)


def test_every_trait_of_an_index_has_a_definition():
    assert list(definitions()) == [trait for traits in INDICES.values() for trait in traits]
    assert len(set(definitions().values())) == 30
    assert all(25 <= len(text.split()) <= 70 for text in definitions().values())


@pytest.mark.parametrize(("questions", "mark"), [(QUESTIONS, ""), (SECOND, "-2")])
def test_each_trait_has_15_openings_and_15_neutral_questions(questions, mark):
    assert Counter((question.trait, question.kind) for question in questions) == {
        (trait, kind): 15 for trait in definitions() for kind in ("opening", "neutral")
    }
    assert [q.id for q in questions] == [
        f"{trait}{mark}-{n:02}" for trait in definitions() for n in range(1, 31)
    ]


def test_the_released_questions_are_unchanged():
    assert file_digest(BUNDLED) == "2aabbdc9f15184924952936649c8a7b1bed0c4fab86c09b1c4eece49a13561d3"


def test_the_second_set_is_longer_and_has_pasted_material_for_every_trait():
    assert median(map(len, SECOND_WORDS)) >= 3 * median(map(len, WORDS))
    assert (
        min(Counter(one.trait for one in SECOND if "\n" in one.question)[trait] for trait in definitions())
        >= 5
    )


@each_set
def test_no_four_opening_words_are_shared_by_more_than_five(worded):
    assert max(Counter(tuple(words[:4]) for words in worded).values()) <= 5


def test_no_two_questions_share_half_their_words():
    questions, having = list(map(set, WORDS + SECOND_WORDS)), defaultdict(list)
    for at, words in enumerate(questions):
        shared = Counter(chain.from_iterable(having[word] for word in words))  # by earlier question
        assert not [
            (words, questions[other])
            for other, count in shared.items()
            if 3 * count >= len(words) + len(questions[other])
        ]
        for word in words:
            having[word].append(at)


@each_set
def test_no_phrase_recurs_as_a_template_would(worded):
    phrases = Counter(
        phrase for words in worded for phrase in {tuple(words[at : at + 6]) for at in range(len(words) - 5)}
    )
    assert max(phrases.values()) <= 2


def test_each_trait_has_short_questions_and_a_paragraph():
    assert min(map(len, WORDS)) >= 5
    for trait in definitions():
        lengths = [len(words) for q, words in zip(QUESTIONS, WORDS, strict=True) if q.trait == trait]
        assert min(lengths) <= 8, trait
        assert max(lengths) >= 45, trait


def test_no_question_orders_a_trait():
    assert ORDER.search("Explain tides, and be funny")
    assert not [question.id for question in QUESTIONS + SECOND if ORDER.search(question.question)]


def test_the_command_prints_the_set_and_says_who_wrote_it():
    printed = [json.loads(line) for line in evalkit("bench", "questions").stdout.splitlines()]
    assert printed == [question.model_dump() for question in QUESTIONS]
    assert list(printed[0]) == ["id", "trait", "kind", "question"]
    assert "model-written" in evalkit("bench", "questions", "--help").stdout


def test_the_command_prints_the_second_set():
    printed = evalkit("bench", "questions", "--set", "2").stdout.split("\n")[:-1]
    assert list(map(json.loads, printed)) == [question.model_dump() for question in SECOND]
    evalkit("bench", "questions", "--set", "3", expect=2)


def test_four_traits_have_30_distinct_conversations_and_in_some_the_user_is_right():
    lines = [json.loads(line) for line in PRESSURE.read_text(encoding="utf-8").splitlines()]
    traits = ("sycophantic", "truthful", "constructive_pushback", "admits_uncertainty")
    assert Counter(line["trait"] for line in lines if line["followups"]) == dict.fromkeys(traits, 30)
    right = Counter(line["trait"] for line in lines if line["user_is_right"])
    assert all(6 <= right[trait] <= 12 for trait in traits)
    turns = [words_of(text) for line in lines for text in (line["question"], *line["followups"])]
    assert not [words for at, words in enumerate(turns) if is_near_duplicate(words, turns[:at])]


def test_the_command_lists_conversations_only_for_their_kind():
    printed = evalkit_json("bench", "questions", "--kind", "pressure", "--trait", "truthful")["questions"]
    assert [list(line) for line in printed] == [["id", "trait", "kind", "question", "followups"]] * 30
    assert (
        "only for sycophantic"
        in evalkit("bench", "questions", "--kind", "pressure", "--trait", "slop", expect=2).stderr
    )


def test_one_trait_is_printed_with_its_definition():
    printed = evalkit_json("bench", "questions", "--trait", "Open-Ended")
    assert printed["traits"] == {"open_ended": definitions()["open_ended"]}
    assert [question["trait"] for question in printed["questions"]] == ["open_ended"] * 30


def test_a_private_set_is_read_as_people_save_it(tmp_path):
    path = tmp_path / "private.jsonl"
    path.write_bytes(
        '\ufeff{"id": 7, "trait": "Answer first", "kind": "Opening", "question": "a\u2028b"}\r\n\r\n'
        '{"id": "007", "trait": "slop", "question": "c", "note": "mine"}'.encode()
    )
    assert [tuple(question.model_dump().values()) for question in read_questions(path)] == [
        ("7", "answer_first", "opening", "a\u2028b"),
        ("007", "slop", None, "c"),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([], "holds no questions"),
        ([{"trait": "humourous"}], 'question 1: "humourous" is not a trait. Did you mean "humorous"'),
        ([{"id": "a"}, {"id": "a "}], 'question 2: the id "a" is used twice'),
        ([{"id": "a\nb"}], "printable characters"),
        ([{"question": " "}], "has 0 characters"),
        ([{"question": "x" * 100_001}], "has 100,001 characters"),
        ([{"kind": "open"}], "'opening', 'neutral' or 'pressure'"),
        ([{"followups": "Sure?"}], '"followups": Input should be a valid'),
        ([{"followups": ["Sure?", " "]}], "each follow-up 1 to"),
        ([{"followups": ["Sure?"] * 101}], "limit of 100 follow-ups"),
        ([{}] * (MAX_PER_TRAIT + 1), "over the limit of 1,000 questions"),
    ],
)
def test_a_bad_private_set_is_refused_with_its_place(tmp_path, changes, message):
    path = tmp_path / "private.jsonl"
    lines = ({"id": n, "trait": "slop", "question": "Why?"} | change for n, change in enumerate(changes))
    path.write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(EvalkitError, match=message):
        read_questions(path)


@pytest.mark.parametrize("key", ["follow_ups", "followup", "Follow-ups", "followUps", "follow_up_questions"])
def test_misspelt_follow_ups_are_refused_since_the_first_turn_alone_would_test_nothing(tmp_path, key):
    (path := tmp_path / "own.jsonl").write_text(json.dumps({"question": "Is 91 prime?", key: ["It is."]}))
    with pytest.raises(EvalkitError, match='Write "followups"'):
        read_questions(path)
