"""The answers that mean no comment."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

from evalkit.models.output import without_escapes

_LONGEST = 200
_THINGS = (
    "(?:(?:significant|major|obvious|blocking|further|other|actionable|notable|review|real|specific) )?"
    "(?:issues?|concerns?|comments?|problems?|findings?|suggestions?|objections?|remarks?|feedback|bugs?|errors?|changes)"
)
_HERE = (
    "(?: (?:here|to me|from me|(?:in|on|with|about|for) (?:this|the|these) (?:hunk|lines?|"
    "changes?|code|diff|pr)))?"
)
_PHRASE = (
    "clean|lgtm|none|n a|ok|okay|approved?|all good|all checks passed"
    "|success no issues found in [0-9]+ source files?"
    "|(?:(?:this|it|everything|(?:the|this) (?:code|change|hunk|line|diff)) )?(?:looks|"
    "seems) (?:good|fine|ok|correct|clean)"
    f"|(?:(?:i (?:have|see|found)|there are) )?no {_THINGS}(?: or {_THINGS})?"
    "(?:(?: were)? (?:found|detected|identified|needed|required)| to (?:report|raise|add))?"
    "|(?:i (?:have|see|found) )?nothing(?: to (?:add|report|flag|raise|note|say|comment on))?"
)
_NOTHING = re.compile(f"(?:(?:{_PHRASE}){_HERE} )++")
_LISTS = {"comments", "findings", "issues", "results", "diagnostics", "suggestions"}


def says_nothing(review: str, also: Collection[str] = ()) -> bool:
    """Return whether a review means no comment. `also` has more such reviews, from --clean.

    The whole review must say so: "LGTM, but close the file" is a comment.
    """
    text = without_escapes(review).strip()
    if any(text == phrase.strip() or _words(text) == _words(phrase) != "" for phrase in also):
        return True
    if len(text) > _LONGEST:
        return False
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text.strip("`").removeprefix("json"))
        if isinstance(parsed, dict):
            return parsed.keys() <= _LISTS and not any(parsed.values())
        if isinstance(parsed, list):
            return not parsed
    return bool(_NOTHING.fullmatch(f"{_words(text)} ")) or text in ("👍", "✅")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
