import re
from html import unescape

import pytest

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
    assert set(re.findall(r"</?([^>]*)>", html)) <= {"p", "pre", "code"}
    assert text in unescape(html)


def test_links_and_images_keep_their_words_and_address_but_lead_nowhere():
    html = prose('[![a cat](cat.png "title")](javascript:go) and [more][1]\n\n[1]: notes.html')
    assert (
        html.strip() == "<p><u>[image: a cat] (cat.png)</u> (javascript:go) and <u>more</u> (notes.html)</p>"
    )


def test_characters_that_reorder_text_are_spelt_out_also_as_entities():
    assert prose("a\u202eb&#x202e;c\x01").strip() == "<p>a\\u202eb\\u202ec\\x01</p>"


def test_endless_nesting_is_shown_as_plain_text():
    assert prose(">" * 50_000 + "<b>") == "<pre>" + "&gt;" * 50_000 + "&lt;b&gt;</pre>"
