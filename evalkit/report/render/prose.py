"""Somebody else's Markdown as HTML that runs nothing, loads nothing, leads nowhere and loses no word."""

import re
from html import unescape
from urllib.parse import unquote

import nh3
import pyromark
from markupsafe import Markup

from evalkit.terminal import visible

_MARKDOWN = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
_NESTING = ("blockquote", "ul", "ol", "em", "strong", "del")
_MOST_NESTING = 5000  # the cleaner takes quadratic time in the depth
_BLOCKS = ("p", "blockquote", "ul", "ol", "li", "h5", "h6", "hr", "pre", "table", "thead", "tbody", "tr")
_CLEANER = nh3.Cleaner(
    tags={*_NESTING, *_BLOCKS, "br", "code", "u", "th", "td"},
    attributes={"*": set(), "ol": {"start"}, "pre": {"data-language"}},
    link_rel=None,
)
# The parser sees these as control characters, so that they stay on the page.
_LITERAL = re.compile(
    r"""<                                 # List<T>, and raw HTML
    | \*(?<=[^\W_]\*)(?=[^\W_])           # a*b*c
    | __(?<!\w__)[a-z_]{1,40}__\b         # __init__
    | \\\\ | \\(?=[.()\[\]{}])            # a path, a regular expression, LaTeX
    | \]:                                 # "[nit]: typo" would define a link""",
    re.VERBOSE,
)
_HIDDEN = str.maketrans("<*_:\\", "\x01\x02\x03\x04\x05")
_RESTORED = (("\x01", "&lt;"), ("\x02", "*"), ("\x03", "_"), ("\x04", ":"), ("\x05", "\\"))
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_HEADING = re.compile(r"<(/?)h([1-6])>")
_FENCE = re.compile(r'<pre><code class="language-([^"]*)">')
_BLOCK = "|".join(_BLOCKS)
_LINE_END = re.compile(rf"(<pre.*?</pre>\n|</?(?:{_BLOCK}|br)\b[^>]*>\n|\n(?=<(?:{_BLOCK})\b))|\n", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")


def prose(markdown: str) -> Markup:
    """Render untrusted Markdown as safe HTML.

    A link or an image becomes its words and its address. Headings rank below a page's own. A line's end is a
    line break, as in a comment on GitHub. Text that cannot be rendered whole is shown as typed.
    """
    text = visible(markdown.replace("\r\n", "\n"))
    html = _MARKDOWN.html(_LITERAL.sub(lambda found: found[0].translate(_HIDDEN), text))
    if sum(html.count(f"<{tag}") for tag in _NESTING) > _MOST_NESTING:
        return _as_typed(text)
    may_drop = any(tag in html for tag in ("<table", "<pre", "<a ", "<img"))
    html = _LINK.sub(r"<u>\2</u> (\1)", _IMAGE.sub(r"[image: \2] (\1)", html))
    html = _HEADING.sub(lambda found: f"<{found[1]}h{5 if found[2] < '3' else 6}>", html)
    html = _FENCE.sub(r'<pre data-language="\1"><code>', html)
    html = _LINE_END.sub(lambda found: found[1] or "<br>\n", html)
    for hidden, restored in _RESTORED:
        html = html.replace(hidden, restored)
    if may_drop and _drops_words(text, html):
        return _as_typed(text)
    # Again, since an entity such as &#x202e; has only now become a character.
    return Markup(_CLEANER.clean(visible(html)))


def _drops_words(text: str, html: str) -> bool:
    """Return whether rendering lost a word of the text.

    Markdown drops a row's extra cells, a link's title, and what follows a code block's language.
    """
    return not set(_WORD.findall(unescape(text))) <= set(_WORD.findall(f"{html} {unquote(html)}"))


def _as_typed(text: str) -> Markup:
    return Markup("<pre>{}</pre>").format(text)
