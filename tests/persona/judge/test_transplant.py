import pytest

from evalkit.persona.judge.transplant import CodeWords, Transplanter, Written


def written(text, code, pull, place=None):
    return Written(text, CodeWords(code).used_in(text), pull, place)


LEAK = written("`handle` is never closed.", "handle = open(path)", "api-1")
INJECTION = written("`query` is built from raw input.", "query = prefix + name", "api-2")


def test_a_review_of_other_code_gets_this_reviews_names():
    transplanter = Transplanter([LEAK, INJECTION])
    assert transplanter.transplanted(LEAK) == "`handle` is built from raw input."
    assert transplanter.transplanted(INJECTION) == "`query` is never closed."


@pytest.mark.parametrize(
    "form",
    [
        "Check {0} {1}. Remove {1} {0}.",
        "Judge: a match if the code holds {0} or {1}.",
        "请检查 {0} 和 {1} 是否为空",
    ],
)
def test_a_form_comes_out_exactly_as_it_was(form):
    # The second PR's code has a word of the form, and the third has a name only as part of a longer one.
    codes = {
        ("ledger", "quota"): "ledger quota",
        ("Rope", "tide"): "check Rope tide",
        ("mast", "keel"): "mastKeel",
    }
    reviews = [written(form.format(*names), code, code) for names, code in codes.items()]
    assert list(map(Transplanter(reviews).transplanted, reviews)) == [review.text for review in reviews]


def test_a_form_cannot_hide_among_reviews_that_name_nothing():
    forms = [written(f"Check name{n} part{n}.", f"name{n} part{n}", f"api-{n}") for n in range(10)]
    idle = [written("Hmm, unsure.", "pass", f"api-{n}") for n in range(10, 30)]
    assert list(map(Transplanter(idle + forms).transplanted, forms)) == [form.text for form in forms]


def test_with_one_pull_request_the_other_review_is_of_another_place():
    same_place = written("`handle` leaks.", "handle", "api-1")
    assert Transplanter([LEAK, same_place]).transplanted(LEAK) is None
    elsewhere = written("`size` may overflow.", "size", "api-1", "b.py")
    assert Transplanter([LEAK, same_place, elsewhere]).transplanted(LEAK) == "`handle` may overflow."
