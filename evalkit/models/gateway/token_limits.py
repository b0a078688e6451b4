"""Lowering a request's token limit: to the user's, or to one that the provider has named in an error."""

import re
from collections.abc import Mapping
from typing import Any

from evalkit.models.hosted.paid_call import LEAST_THINKING, names_a_high_limit
from evalkit.models.hosted.refusals import HttpResponse, is_too_long

_LEAST_LEARNED = 1024  # a smaller number in an error is something else, such as a status
_LEAST_GUESSED = 4096
_NUMBER = re.compile(r"(?<![\w.,-])(\d{1,3}(?:,\d{3})+|\d{4,9})(?![\w-]|\.\d)( \(exclusive\))?")


def thinking_within(body: Mapping[str, Any], limit: int) -> dict[str, Any]:
    """Return the changes that keep a request's budget for thinking below `limit`, as providers demand."""
    thinking, changes = body.get("thinking") or {}, dict[str, Any]()
    if _reaches(thinking.get("budget_tokens"), limit):
        has_room = limit > LEAST_THINKING
        changes["thinking"] = (
            {"budget_tokens": limit - 1} if has_room else dict.fromkeys(thinking) | {"type": "disabled"}
        )
    if _reaches((body.get("reasoning") or {}).get("max_tokens"), limit):
        changes["reasoning"] = {"max_tokens": limit - 1}
    return changes


def _reaches(budget: object, limit: int) -> bool:
    return isinstance(budget, int) and budget >= limit


def lower_limit(response: HttpResponse, sent: int) -> int | None:
    """Return the limit to try next, if this error says that a limit of `sent` tokens is too high.

    That is the highest lower number in the message, such as 64,000 in `max_tokens: 128000 > 64000`. Where the
    message has none, or its numbers are about the whole context, it is half of `sent`.
    """
    if not names_a_high_limit(response, sent):
        return None
    found = () if is_too_long(response) else _NUMBER.findall(response.text[:20_000])
    numbers = (int(digits.replace(",", "")) - bool(exclusive) for digits, exclusive in found)
    named = max((number for number in numbers if _LEAST_LEARNED <= number < sent), default=None)
    return named or (max(sent // 2, _LEAST_GUESSED) if sent > _LEAST_GUESSED else None)
