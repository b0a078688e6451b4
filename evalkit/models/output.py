"""Output that looks like an answer and is none."""

import json
import re
from contextlib import suppress

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])")
_SPINNER = range(0x2800, 0x2900)  # braille, which is what progress spinners are drawn with
_LONGEST_ERROR = 2000
# Tight, since a review may well speak of errors: each is how a client opens a message of its own.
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


def without_escapes(text: str) -> str:
    """Without a terminal's colours and cursor movements."""
    return _ESCAPES.sub("", text)


def is_blank(text: str) -> bool:
    return not any(
        char.isprintable() and not char.isspace() and ord(char) not in _SPINNER
        for char in without_escapes(text)
    )


def is_error_message(text: str) -> bool:
    """Whether a client printed a provider's refusal, or its own crash, in place of the answer."""
    if len(text) > _LONGEST_ERROR:
        return False
    text = without_escapes(text).strip()
    with suppress(ValueError, RecursionError):
        if isinstance(said := json.loads(text), dict):
            return bool(said.get("is_error") is True or (said.get("error") and said.keys() <= _ERROR_KEYS))
    return bool(_CLIENT_ERROR.match(text))
