"""A model's reasoning is not its answer."""

import re

from evalkit.models.output import without_escapes

TAGS = "think|thinking|thought|thoughts|reasoning|seed:think"

_OPENERS = "We|I|The|This|There|They|It|Let|Need|User|Well|Okay|OK|Ok|Alright|Hmm|So|First|Now|Looking"

# How a thought opens, and how it then ends.
_MARKS = (
    # A model whose thought was ended for it may start its turn again.
    (rf"(?:assistant\s++)?<(?:{TAGS})>", rf"</(?:{TAGS})>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>(?:\s*+<\|begin_of_solution\|>)?"),
    (r"<\|channel>thought", r"<channel\|>"),
    (
        r"(?:<\|start\|>assistant)?<\|channel\|>(?=analysis|commentary|final)",
        r"(?:<\|channel\|>)?final[^\n]{0,30}?<\|message\|>",
    ),
    # The same channels, where a server drops their tokens. Without its end, only a word that opens a
    # sentence tells such a thought from a name like analysisResult.
    (rf"(?-i:analysis(?=(?:{_OPENERS})\b(?![(.\[])|[A-Z](?s:.*)assistantfinal))", "assistantfinal"),
    (r"(?-i:Thinking\.\.\.)(?=\r?\n)", r"\.\.\.done thinking\."),  # `ollama run`
)
_THOUGHTS = [tuple(re.compile(mark, re.IGNORECASE) for mark in pair) for pair in _MARKS]
_LAST_TOKEN = re.compile(r"<\|(?:return|end|end_of_solution)\|>\s*+\Z")
# Some chat templates open the tag themselves, so that the model only closes it. In quotes, or with a space on
# both sides, the tag is being talked about.
_LONE_END = re.compile(rf"(?<![`'\"])(?:(?<! )</(?:{TAGS})>|</(?:{TAGS})>(?! ))(?![`'\"])", re.IGNORECASE)
_ANY_START = re.compile(rf"<(?:{TAGS})>", re.IGNORECASE)


def without_thinking(text: str) -> str:
    """An answer without the reasoning that opens it. An answer that only mentions a mark is whole."""
    if (answer := after_opening_thoughts(text)) != text:
        return answer
    end = _LONE_END.search(text) if "</" in text else None
    if end and not (_ANY_START.search(text, 0, end.start()) or text.count("```", 0, end.start()) % 2):
        return text[end.end() :].lstrip()
    return text


def after_opening_thoughts(text: str) -> str:
    """Empty where a thought never ends."""
    plain, position = without_escapes(text).lstrip(), 0
    while marks := next(
        ((at, end) for start, end in _THOUGHTS if (at := start.match(plain, position))), None
    ):
        if not (end := marks[1].search(plain, marks[0].end())):
            return ""
        position = end.end()
        while plain[position : position + 1].isspace():
            position += 1
    return _LAST_TOKEN.sub("", plain[position:]) if position else text
