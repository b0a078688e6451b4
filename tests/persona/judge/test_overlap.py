import pytest

from evalkit.persona.judge.overlap import Overlap, words_also_in
from evalkit.persona.judge.questions import MATCH, TRIAGE, JudgeInput

CODE = (
    "@@ -1 +1,3 @@\n+def load(path):\n+    # parse the config file, then close it\n+    handle = open(path)"
)
COMMENT = JudgeInput(CODE, "The config file handle is never closed, so descriptors leak.")


def matches(review, comment=COMMENT):
    return Overlap(4000).ask(MATCH, [(comment, review)], "")[0].match


def triaged(comment):
    return Overlap(4000).ask(TRIAGE, [comment], "")[0]


def test_the_same_concern_in_other_words_matches():
    assert matches("1. Add a type.\n2. This leaks a file descriptor: close the handle.")


@pytest.mark.parametrize(
    "review",
    [
        "Give `load` a docstring.",
        CODE,
        "It says `parse the config file, then close it` and sets handle.",
        "Leak.",
        "\n".join(f"- Think about {word} some more, generally speaking." for word in COMMENT.body.split()),
        " ".join(
            f"{word} " + " ".join(f"pad{chr(97 + n)}{word}" for n in range(25))
            for word in COMMENT.body.replace(".", "").split()
        ),
    ],
    ids=["another concern", "the code", "the code's words", "a lone word", "scattered", "by bulk"],
)
def test_these_do_not_match(review):
    assert not matches(review)


@pytest.mark.parametrize(
    ("body", "substantive", "catchable"),
    [
        ("LGTM, thanks!", False, True),
        ("?", False, True),
        ("This leaks the handle.", True, True),
        ("This leaks the handle: see https://example.com/docs and #12.", True, True),
        ("As discussed, mail goes out at night.", True, False),
    ],
)
def test_triage_sorts_by_wording(body, substantive, catchable):
    verdict = triaged(JudgeInput(CODE, body))
    assert (verdict.substantive, verdict.catchable) == (substantive, catchable)


def test_many_short_points_that_pair_the_code_s_words_with_common_ones_do_not_match():
    common = "never always add remove test rename check call return move keep avoid drop split log retry"
    points = [f"Config handle {word}." for word in common.split()]
    assert not any(map(matches, (points[1], points[2], " ".join(points))))
    assert matches(" ".join([*points, "The descriptors leak."]))


def test_a_comment_of_stock_words_alone_is_matched_by_the_same_words():
    assert matches("Add a test for this.", JudgeInput(CODE, "Please add a test."))


@pytest.mark.parametrize(
    ("comment", "same", "other"),
    [
        (
            "这里打开的文件没有关闭会导致句柄泄漏",
            "文件没有关闭，会导致句柄泄漏。",
            "这个函数的名字不够清楚，请改名。",
        ),
        (
            "ファイルを閉じていないのでリークします",
            "ファイルを閉じていないため、リークします。",
            "関数名が分かりにくいです。",
        ),
    ],
)
def test_scripts_without_spaces_are_triaged_and_matched(comment, same, other):
    remark = JudgeInput(CODE, comment)
    assert triaged(remark).substantive
    assert [matches(same, remark), matches(other, remark)] == [True, False]


def test_words_that_could_be_copied_from_the_rest_of_the_pr_count_for_little():
    body = "Pass the retry budget to the scheduler here."
    review = "Budget scheduler. " + " ".join(f"Alpha{letter} beta{letter}." for letter in "abcdfghijk")
    remarks = (
        JudgeInput(CODE, body),
        JudgeInput(CODE, body, in_context=words_also_in(body, "scheduler.budget = 3")),
    )
    assert [matches(review, remark) for remark in remarks] == [True, False]
