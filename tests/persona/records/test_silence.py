import pytest

from evalkit.persona.records.silence import says_nothing


@pytest.mark.parametrize(
    "review",
    [
        *("(clean)", "**(Clean)**.", "\x1b[32m(clean)\x1b[0m", "LGTM", "LGTM! 👍", "None.", "N/A"),
        *("No issues found.", "No significant concerns with this change.", "Looks good to me, no comments."),
        *(
            "I have nothing to add.",
            "All checks passed!",
            "[]",
            '{"comments": []}',
            '```json\n{"findings": []}\n```',
        ),
    ],
)
def test_these_are_no_comment(review):
    assert says_nothing(review)


@pytest.mark.parametrize(
    "review",
    [
        *(
            "LGTM, but close the file.",
            "No issues found, except the leak.",
            "No error handling.",
            "No tests?",
        ),
        *("(clean) Actually, this leaks.", "Not clean.", "Return None.", "?", "Missing comments.", "[1]"),
        *('{"comments": ["Close it."]}', '{"leak": null}'),
    ],
)
def test_these_are_comments(review):
    assert not says_nothing(review)


def test_a_user_s_answer_counts_only_as_the_whole_review():
    said = "ship it.", "Ship it, once the leak is gone", "🚀", "🔥"
    assert [says_nothing(one, ["Ship it", "🚀"]) for one in said] == [True, False, True, False]
