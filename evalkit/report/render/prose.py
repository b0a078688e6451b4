"""Somebody else's Markdown as HTML that runs nothing, loads nothing and leads nowhere."""

import re

import nh3
import pyromark
from markupsafe import Markup

from evalkit.terminal import visible

_MARKDOWN = pyromark.Markdown(options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
_NESTING = ("blockquote", "ul", "ol", "em", "strong", "del")
_MOST_NESTING = 5000  # the cleaner takes quadratic time in the depth
_CLEANER = nh3.Cleaner(
    tags={*_NESTING, "p", "br", "hr", "h5", "h6", "li", "pre", "code", "u"}
    | {"table", "thead", "tbody", "tr", "th", "td"},
    attributes={"*": set(), "ol": {"start"}},
    link_rel=None,
)
# The parser never sees a "<", so `List<String>` and raw HTML stay on the page as text.
_ANGLE = "\x01"
_LINK = re.compile(r'<a href="([^"]*)"[^>]*>(.*?)</a>', re.DOTALL)
_IMAGE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_HEADING = re.compile(r"<(/?)h([1-6])>")


def prose(markdown: str) -> Markup:
    """A link or an image becomes its words and its address. Headings rank below a page's own."""
    text = visible(markdown.replace("\r\n", "\n"))
    html = _MARKDOWN.html(text.replace("<", _ANGLE))
    if sum(html.count(f"<{tag}") for tag in _NESTING) > _MOST_NESTING:
        return Markup("<pre>{}</pre>").format(text)
    html = _LINK.sub(r"<u>\2</u> (\1)", _IMAGE.sub(r"[image: \2] (\1)", html))
    html = _HEADING.sub(lambda found: f"<{found[1]}h{5 if found[2] < '3' else 6}>", html)
    # Again, since an entity such as &#x202e; has only now become a character.
    return Markup(_CLEANER.clean(visible(html.replace(_ANGLE, "&lt;"))))
