import pytest

from evalkit.persona.judge.overlap import Overlap
from evalkit.persona.judge.protocol import Remark

CODE = (
    "@@ -1 +1,3 @@\n+def load(path):\n+    # parse the config file, then close it\n+    handle = open(path)"
)
COMMENT = Remark(CODE, "The config file handle is never closed, so descriptors leak.")


def matches(review):
    return Overlap(4000).match([(COMMENT, review)], "")[0].match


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
        ("As discussed, mail goes out at night.", True, False),
    ],
)
def test_triage_sorts_by_wording(body, substantive, catchable):
    [verdict] = Overlap(4000).triage([Remark(CODE, body)])
    assert (verdict.substantive, verdict.catchable) == (substantive, catchable)


def test_many_short_points_that_pair_the_code_s_words_with_common_ones_do_not_match():
    common = "never always add remove test rename check call return move keep avoid drop split log retry"
    points = [f"Config handle {word}." for word in common.split()]
    assert matches(points[0])
    assert not matches(" ".join(points))
    assert matches(" ".join([*points, "The descriptors leak."]))
