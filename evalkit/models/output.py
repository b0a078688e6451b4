"""Telling a model's answer from the rest of its output: escapes, error messages and reasoning."""

import json
import re
from contextlib import suppress

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])")
_SPINNER = range(0x2800, 0x2900)  # braille, which is what progress spinners are drawn with
_LONGEST_ERROR = 2000
# These are narrow, since a review may well speak of errors. Each is how some client opens its own message.
_CLIENT_ERROR = re.compile(
    r"""(?:api|provider)\ error\s*+[:(]
      | (?:error:?\ )?(?:http\ error|error\ code|status\ code):?\ ?[45]\d\d\s*+(?:[-:{]|$)
      | error:\ (?:[45]\d\d\b(?!\ (?:is|are|was|should)\b)|(?:rate[ -]limit|quota)\ (?:exceeded|reached))
      | (?:http/[\d.]+\ )?(?:401\ unauthorized|429\ too\ many\ requests
        |50[234]\ (?:bad\ gateway|service\ unavailable|gateway\ time-?out))\s*+(?:[:.]|$)
      | (?:openai|anthropic|litellm)\.[\w.]*error:
      | credit\ balance\ is\ too\ low | invalid\ api\ key\ · | claude\ ai\ usage\ limit\ reached
      | you['’]ve\ hit\ your\ (?:\w+\ )?limit
      | traceback\ \(most\ recent\ call\ last\):\n""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_ERROR_KEYS = {"error", "type", "code", "status", "message", "request_id", "user_id"}

THINKING_TAGS = "think|thinking|thought|thoughts|reasoning|seed:think"
_OPENERS = "We|I|The|This|There|They|It|Let|Need|User|Well|Okay|OK|Ok|Alright|Hmm|So|First|Now|Looking"

# How a thought opens, and how it then ends.
_MARKS = (
    # A model whose thought was ended for it may start its turn again.
    (rf"(?:assistant\s++)?<(?:{THINKING_TAGS})>", rf"</(?:{THINKING_TAGS})>"),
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
_LONE_END = re.compile(
    rf"(?<![`'\"])(?:(?<! )</(?:{THINKING_TAGS})>|</(?:{THINKING_TAGS})>(?! ))(?![`'\"])", re.IGNORECASE
)
_ANY_START = re.compile(rf"<(?:{THINKING_TAGS})>", re.IGNORECASE)


def without_escapes(text: str) -> str:
    """Return `text` without a terminal's colours and cursor movements."""
    return _ESCAPES.sub("", text)


def is_blank(text: str) -> bool:
    """Return whether `text` holds nothing but white space, escapes and a progress spinner."""
    return not any(
        char.isprintable() and not char.isspace() and ord(char) not in _SPINNER
        for char in without_escapes(text)
    )


def is_error_message(text: str) -> bool:
    """Return whether a client printed a provider's refusal, or its own crash, in place of the answer."""
    if len(text) > _LONGEST_ERROR:
        return False
    text = without_escapes(text).strip()
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict):
            return bool(
                parsed.get("is_error") is True or (parsed.get("error") and parsed.keys() <= _ERROR_KEYS)
            )
    return bool(_CLIENT_ERROR.match(text))


def without_thinking(text: str) -> str:
    """Return an answer without the reasoning that opens it. One that only mentions a tag is left whole."""
    if (answer := after_opening_thoughts(text)) != text:
        return answer
    end = _LONE_END.search(text) if "</" in text else None
    if end and not (_ANY_START.search(text, 0, end.start()) or text.count("```", 0, end.start()) % 2):
        return text[end.end() :].lstrip()
    return text


def after_opening_thoughts(text: str) -> str:
    """Return what follows the marked thoughts that open `text`, or "" if one of them never ends."""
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
