"""LaTeX in an answer, whose subscripts and stars Markdown would take for emphasis."""

import re

# A mark that starts a word is Markdown's, and shows that the signs around it were prices or brackets.
_NO_EMPHASIS = r"(?!\s[*_]++[^\s{]|\|\*)"
_NOT_FIRST = r"(?![*_]++[^{]|[\d.,]++[*_]++[\s.,:])"  # nor does a formula start with a mark, or as in *$5*


def _between(opener: str, closer: str) -> str:
    """Within a paragraph and outside code. It stops at the next opener, which keeps the search linear."""
    inside = rf"(?:(?!{opener}|{closer}|\n[ \t]*+\n){_NO_EMPHASIS}[^`])"
    return rf"{opener}{_NOT_FIRST}{inside}++{closer}"


_IN_DOLLARS = rf"(?:{_NO_EMPHASIS}(?:[^$`\n\\]|\\.))++"
_FORMULA = re.compile(
    "|".join(
        (
            _between(r"\\\(", r"\\\)"),
            _between(r"\\\[", r"\\\]"),
            _between(r"\\begin\{", r"\\end\{"),
            _between(r"\$\$", r"\$\$"),
            # Unlike those of prices, these signs are spaced alike on the inside and touch no word outside.
            rf"\$(?<![0-9A-Za-z\\]\$){_NOT_FIRST}"
            rf"(?:(?=\S){_IN_DOLLARS}(?<![\s(])|(?= ){_IN_DOLLARS}(?<= ))\$(?![0-9A-Za-z])",
        )
    )
)
_MARKS = re.compile(r"\\.|(?<!\S)[*_]++(?!\S)|([*_]+)")  # only the group can be emphasis
_BARE_SUBSCRIPT = re.compile(
    r"_(?:(?<=[^\W_]_)(?=[{(]|\\[a-zA-Z])"
    r"|(?<=[})\]|']_)(?=\{|\\[a-zA-Z])"
    r"|(?<=[})\]]_)(?=[(+]|[^\W_]{1,3}\b))"
)
_BARE_STAR = re.compile(r"\*(?:(?<=[^\W_]\^\*)|(?<=[})\]]\^\*)|(?<=\^\{\*))")
_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "*_"}


def with_plain_formulas(markdown: str) -> str:
    """With the `_` and `*` of formulas as entities, which the parser gives back as text."""
    if "$" in markdown or "\\" in markdown:
        markdown = _FORMULA.sub(lambda formula: _MARKS.sub(_plain, formula[0]), markdown)
    return _BARE_STAR.sub(_ENTITIES[ord("*")], _BARE_SUBSCRIPT.sub(_ENTITIES[ord("_")], markdown))


def _plain(marks: re.Match[str]) -> str:
    return marks[0].translate(_ENTITIES) if marks[1] else marks[0]
