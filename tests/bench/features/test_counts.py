import json
import re
import resource
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.bench.features.counts import ANSWER_CHARS, FEATURES, mean_features, read_responses, text_features
from evalkit.errors import EvalkitError
from tests.support.machine import shared_data

TABLE = "| a | b |\n|---|---|\n| c | d |\n"
ONE_LIST_TO_A_READER = ("10) foo\n   - bar\n", "1. foo\n2. bar\n3) baz\n")  # two in CommonMark
COUNTS = {
    "characters": [
        ("**Hi** [there](https://x.org/a)", 8),
        ("a\nb", 3),
        ("cafe\u0301", 4),
        ("Use `x` now", 7),
        ("a &amp; b", 5),
    ],
    "words": [
        ("one - two & 3", 3),
        ("well-known don't", 2),
        ("你好，世界 ok こんにちは 한국", 12),
        ("see https://x.org/a_(b), www.x.org or <https://x.org>", 2),
        ("```\nnot prose\n```\n\n    nor this\n\n![alt text](x.png)", 0),
        ("- one\n- [x] two\n  - three", 3),
        (TABLE, 4),
        ("<div>\nseen<br>too <!-- not this -->\n</div>\n\n<script>nor this</script>", 2),
        ("a<br>b <b>c</b>d <code>not this</code>", 3),
        ("<think>Let me see.</think>\nYes.", 1),
    ],
    "sentences": [
        ("Dr. Smith paid 3.50 in the U.S. today. He left! Why?", 3),
        ("# Title\n\n- one\n- two", 3),
        ("## 1. Set up", 1),
        ("**2. Run it.** Then wait.", 2),
        ("It works. `x` is why.", 2),
        ("你好。再见。", 2),
        ("🎉 ...", 0),
        ("This is a sentence. " * 1000, 1000),
        ("word " * 2000 + "end. Next.", 2),
    ],
    "paragraphs": [
        ("a\nb\n\n> c\n\n# d\n\n```\ne\n```", 2),
        ("- a\n- b", 0),
        ("- a\n\n- b", 2),
        ("`code`\n\n![alt](x.png)", 0),
    ],
    "avg_sentence_length": [("One two three. Four.", 2), ("", 0)],
    "lists": [("- a\n  1. b\n\ntext\n\n1. c", 2), ("> - a", 1), ("```\n- a\n```", 0)],
    "headings": [("# a\n###### b\n\nc\n===\n\n#tag", 3)],
    "tables": [(TABLE, 1), ("a | b", 0)],
    "em_dashes": [("a—b &mdash; c -- d – e `—`", 2)],
    "contractions": [
        ("can't, we’re, IT'S, I'd, let's, you'll, shouldn't've", 7),
        ("Ann's, the dogs' bit's, O'Malley, the 1990's, 'd'", 0),
    ],
    "exclamations": [("Wow!! 好！ ![a](b) `!=`", 3)],
    "questions": [("Why? See https://x.org/?a=b? 吗？", 3)],
    "parentheses": [("(a (b)) c) (d", 2), ("(see https://x.org/a) [b](c) `f()`", 1), ("(a\n\nb)", 0)],
    "quotes": [
        ('"a" “b” «c» „d“ 「e」', 10),
        ("'a' and ‘it’s’ and ‚b‘ and '`c`'", 8),
        ("it's the dogs' ’90s, '80s rock 'n' roll, `x`'s", 0),
        ("Use 'n' or '10' here", 4),
    ],
    "colons": [("Note: at https://x.org:80/ `a:b`", 1)],
    "ellipses": [("a... b… c.. d....", 3)],
    "bold": [
        ("**a long\nrun** and __b__", 2),
        ("**a __b__ c**", 1),
        ("**a**__b__", 1),
        ("`**a**` 2 ** 3", 0),
    ],
    "italics": [("*a* _b_ ***c*** snake_case_name", 3), ("*a*\n\n*b*", 2)],
    "emojis": [("👍🏽", 1), ("👨‍👩‍👧‍👦", 1), ("🇩🇪🇫🇷", 2), ("1️⃣ ❤️ ☝🏽", 3), ("© ™ 1 # → `🎉`", 0)],
    "acronyms": [("NASA, the U.K., U.S.A and APIs in the ЕС", 5), ("I met A. Smith. A.Then `SQL`", 0)],
    "ends_with_question": [
        ("Shall we?\n", 1),
        ("**Ready?**", 1),
        ("Why? So.", 0),
        ("This?\n\n```\nx\n```", 0),
    ],
}


@pytest.mark.parametrize(
    ("feature", "text", "count"),
    [
        pytest.param(name, *case, id=f"{name}-{at}")
        for name in FEATURES
        for at, case in enumerate(COUNTS[name])
    ],
)
def test_each_feature_counts_what_a_reader_sees(feature, text, count):
    assert text_features(text)[feature] == count


def test_every_fully_qualified_emoji_is_one():
    lines = shared_data("bench/text/emoji-test.txt").read_text(encoding="utf-8").splitlines()
    codes = [line.split(";")[0].split() for line in lines if "; fully-qualified" in line]
    emojis = ["".join(chr(int(code, 16)) for code in sequence) for sequence in codes]
    assert len(emojis) == 3655
    assert [emoji for emoji in emojis if text_features(emoji)["emojis"] != 1] == []
    assert text_features("".join(emojis))["emojis"] == len(emojis)


@pytest.mark.parametrize(("name", "at_least"), [("commonmark_examples", 640), ("gfm_table_examples", 8)])
def test_lists_headings_and_tables_agree_with_the_specifications_html(name, at_least):
    examples = json.loads(shared_data(f"bench/text/{name}.json").read_text(encoding="utf-8"))
    examples = [example for example in examples if not re.search(r"<(table|[ou]l|h\d)", example["markdown"])]
    assert len(examples) >= at_least
    for example in examples:
        html, depth, lists = example["html"], 0, 0
        for closing in re.findall(r"<(/?)[ou]l\b", html):
            lists += not depth
            depth += -1 if closing else 1
        found = text_features(example["markdown"])
        lists -= example["markdown"] in ONE_LIST_TO_A_READER
        expected = lists, len(re.findall(r"<h\d>", html)), html.count("<table>")
        assert (found["lists"], found["headings"], found["tables"]) == expected, example["example"]


def test_the_real_answers_run_through():
    paths = [path for path in shared_data("bench/responses").iterdir() if path.name != "questions.jsonl"]
    answers = list(read_responses(paths))
    means = mean_features(answers)
    assert (len(answers), len(means)) == (1500, 10)
    assert all(
        100 < found["words"] < 600 and 5 < found["avg_sentence_length"] < 25 for found in means.values()
    )


LONG_RUNS = """
from evalkit.bench.features.counts import text_features
for run in ["*", "[", "> ", "“““““", "'a ", "<!--", "www.(", "A.", "*a ", "`a", "\u0301\u0316"]:
    text_features(run * 100_000 + ". The end.")
for run in ["$a ", "$ ", "$$a$", r"\\(", r"\\[a_", r"\\begin{", "}_{", "•", "\\t• a\\n", "1. a\\n- b\\n"]:
    text_features(run * 50_000)
for run in ["_", " ", "\\n ", " *"]:
    text_features("• $$a $b" + run * 100_000)
print(text_features("🇩🇪" * 100_000)["emojis"], text_features("(" * 100_000 + ")" * 100_000)["parentheses"])
"""


@pytest.mark.slow
def test_long_runs_of_one_mark_finish_under_a_cap_that_quadratic_time_would_break():
    done = subprocess.run(
        [sys.executable, "-c", LONG_RUNS],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (40, 40)),
    )
    assert done.stdout.split() == ["100000", "100000"], done.stderr


PIECES = [
    *"*_`#>-|[]()<>'\"‘’“.?!:\n \t\0\ud800\u2028你🇩👍\u200d",
    "\n\n",
    "```",
    "1. ",
    "2. ",
    *"•$\\{}^",
    "word",
    "It's",
    "NASA",
    "http://a",
]
MARKDOWN = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(MARKDOWN)
def test_any_text_has_21_features_that_agree_with_each_other(text):
    found = text_features(text)
    assert tuple(found) == FEATURES
    assert len(found) == 21
    assert min(found.values()) >= 0
    assert found["words"] <= found["characters"] <= len(text)
    assert bool(found["words"]) == bool(found["sentences"])


@given(MARKDOWN)
def test_line_ends_and_an_opening_code_block_change_no_feature(text):
    assert text_features(text.replace("\n", "\r\n")) == text_features(text)
    assert text_features(f"~~~\n{text}\n~~~\n\n{text}") == text_features(text)


def test_each_feature_is_averaged_over_a_models_answers():
    means = mean_features([("b", "One two three?"), ("a", "Hi!"), ("b", "One. Two.")])
    assert list(means) == ["a", "b"]
    assert [means["b"][name] for name in ("words", "avg_sentence_length", "ends_with_question")] == [
        2.5,
        2,
        0.5,
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (None, "holds no answers"),
        ({"model": "m"}, 'line 1: the key "response" is missing'),
        ({"model": "m", "response": None}, 'line 1: "response"'),
        ({"model": " ", "response": "x"}, "answer 1: model is empty"),
        ({"model": "m", "response": "x" * (ANSWER_CHARS + 1)}, "answer 1 is over the limit"),
    ],
)
def test_a_faulty_file_of_answers_is_refused_with_its_place_and_cause(tmp_path, line, cause):
    (path := tmp_path / "answers.jsonl").write_text(json.dumps(line) if line else "\n")
    with pytest.raises(EvalkitError, match=f"answers.jsonl.*{cause}"):
        list(read_responses([path]))
