import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.report.render.prose import prose


def test_markdown_becomes_html_with_headings_below_the_pages_own():
    html = prose("# One\n### Two\n\n3. **a** ~~b~~\n\n| x |\n|--:|\n| `y` |")
    for part in ("<h5>One</h5>", "<h6>Two</h6>", '<ol start="3">', "<strong>a</strong>", "<del>b</del>"):
        assert part in html
    assert "<td><code>y</code></td>" in html


@pytest.mark.parametrize(
    "text",
    ["List<String> names", "<script>window.ran=1</script>", "<img src=x onerror=y>", "<!-- a note -->"],
)
@pytest.mark.parametrize("form", ["{}", "`{}`", "```html\n{}\n```"])
def test_html_in_an_answer_is_shown_as_text(text, form):
    html = str(prose(form.format(text)))
    assert set(re.findall(r"</?(\w*)", html)) <= {"p", "pre", "code"}
    assert text in unescape(html)


def test_links_and_images_keep_their_words_and_address_but_lead_nowhere():
    html = prose("[![a cat](cat.png)](javascript:go) and [more](notes.html)")
    assert (
        html.strip() == "<p><u>[image: a cat] (cat.png)</u> (javascript:go) and <u>more</u> (notes.html)</p>"
    )


def test_characters_that_reorder_text_are_spelt_out_also_as_entities():
    assert prose("a\u202eb&#x202e;c\x01").strip() == "<p>a\\u202eb\\u202ec\\x01</p>"


def test_endless_nesting_is_shown_as_plain_text():
    assert prose(">" * 50_000 + "<b>") == "<pre>" + "&gt;" * 50_000 + "&lt;b&gt;</pre>"


def shown(text):
    return unescape(re.sub(r'<pre data-language="([^"]*)">|<[^>]*>', r"\1", str(prose(text)))).strip()


@pytest.mark.parametrize(
    "text",
    [
        "[nit]: typo",
        "see [more][1]\n[1]: notes.html",
        "pkg/__init__.py:3 calls __post_init__",
        r"match \.py\( in \\host\share",
        "x0*t*2 and snake_case_name",
        "```if (ready) {\ngo()\n```",
        "| a |\n|-|\n| b | extra |",
        '[a](b "its title")',
    ],
)
def test_what_markdown_would_swallow_stays_as_typed(text):
    assert shown(text) == text


PIECES = [
    "\n",
    "\n\n",
    " ",
    "```",
    "`",
    "|",
    "\n|-|\n",
    "[",
    "]",
    "](",
    ")",
    "![",
    ":",
    '"',
    "<",
    ">",
    "<!--",
]
PIECES += ["*", "**", "__", "~~", "# ", "- ", "1. ", "\\", "    "]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map("".join), max_size=12))
def test_no_word_vanishes(marks):
    words = [f"w{letter}" for letter in "abcdefghijkl"[: len(marks)]]
    text = shown("".join(mark + word for mark, word in zip(marks, words, strict=True)))
    assert [word for word in words if word not in text] == []
    assert not re.search(r"\\x0|%0", text)


def test_a_line_end_is_one_break_but_none_in_code_or_between_blocks():
    html = prose("a\r\nb  \nc\n- d\n  - e\n```suggestion\nf\ng\n```")
    assert html.count("<br>") == 2
    assert '<pre data-language="suggestion"><code>f\ng\n</code></pre>' in html
