import unicodedata

import pytest

from evalkit.persona.records.leaks import QuotableText, prose_phrases

EIGHT = "don't let the café open before it's ready"


def quotes(text, comment):
    return bool(QuotableText(text).found(prose_phrases(comment)))


@pytest.mark.parametrize(
    "text",
    [
        EIGHT.upper(),
        f"She says _{EIGHT}_.",
        "+ // don’t let the café,\r\n+ // open before **it's** ready",
        unicodedata.normalize("NFD", EIGHT),
    ],
)
def test_eight_words_are_a_quotation_however_they_are_set(text):
    assert quotes(text, f"Please {EIGHT}, thanks.")


def test_seven_words_are_none():
    assert not quotes(EIGHT.removesuffix(" ready"), EIGHT)


@pytest.mark.parametrize(
    "comment",
    [f"```suggestion\r\n{EIGHT}\r\n```", f"> {EIGHT}\nNo.", f"`{EIGHT}`?", f"~~~\n{EIGHT}", "nit", "?"],
)
def test_code_and_quoted_lines_are_not_the_comments_own_words(comment):
    assert not quotes(comment, comment)


def test_prose_after_a_code_block_and_around_inline_code_counts():
    assert quotes(EIGHT, f"```\ncode\n```\n{EIGHT}")
    assert quotes(
        "please do not call f(x) before the lock is held", "Please do not call `f(x)` before the lock is held"
    )


def test_a_script_without_spaces_can_be_quoted():
    comment = "この関数はファイルを閉じないので資源が漏れてしまいます"
    assert quotes(f"例: {comment}", comment)
    assert not quotes(comment[:8], comment)


@pytest.mark.parametrize("piece", ["`", " ", "a'", "` "])
def test_a_long_run_of_one_thing_is_read_to_its_end(piece):
    assert quotes(EIGHT, f"x {piece * 200_000} {EIGHT}")
