"""The results of an agent's tool calls, as its requests show them to the model, and which of them failed.

No API has one mark for a failure, so this also knows how the common agents word one.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evalkit.models.exchange import Exchange

# These tools only keep the agent's own notes, and so work even where it can read and run nothing.
_BOOKKEEPING = re.compile(r"ToolSearch|Todo\w+|Task(?:Create|Update|List|Get)|update_plan|\w+_goal")
# The lines that agents put before a command's output: Claude Code's, Codex's and mini-swe-agent's.
_HEADING = re.compile(
    r"""(?:Exit\ code:?\ |Process\ exited\ with\ code\ |<returncode>)(?P<code>-?\d{1,4})(?:</returncode>)?\s*
      | (?:Script\ completed|Chunk\ ID:|Wall\ time|Original\ token\ count:|Total\ output\ lines:).*\s*
      | (?:Output:|<output>)\s*""",
    re.VERBOSE,
)
_TRAILER = re.compile(r"<system-reminder>.*|</output>\s*\Z", re.DOTALL)
_CODE_KEYS = ("exit_code", "returncode")
_OUTPUT_KEYS = ("output", "stdout", "stderr")
# How an agent says that it did not run the call at all.
_NOT_RUN = re.compile(
    r"""<tool_use_error>|<exception>|error:|bwrap:|sandbox-exec:|script\ (?:failed|error)|execution\ error
      | unsupported\ (?:custom\ tool\ )?call|aborted\b|permission\ denied|failed\ (?:in|to)\ |\w+\ failed[:\ ]
      | [^\n]{0,200}(?:requires\ approval|needs\ approval|approval\ (?:is\ required|policy)|rejected\ by)""",
    re.IGNORECASE | re.VERBOSE,
)
_COMPLAINT = re.compile(r"[\w./-]+: ")  # as in `cat: a.py: No such file or directory`
_OWN_SANDBOX = re.compile(r"sandbox|landlock|seccomp|namespace|operation not permitted", re.IGNORECASE)
_MESSAGE_LINES = 8  # a longer output is taken to be what the call was made for
_READ_CHARS = 20_000


class ToolResult(NamedTuple):
    """What one tool call gave."""

    output: str
    failed: bool


def tool_results(exchange: Exchange) -> list[ToolResult]:
    """Return the results that the agent sent to its model, less those of tools that only keep notes."""
    sent = dict.fromkeys(index for turn in exchange.turns for index in turn.messages)
    items = [item for index in sent for item in _items(exchange.parts[index])]
    notes = {
        _id_of(item)
        for item in items
        if _BOOKKEEPING.fullmatch(str(item.get("name") or (item.get("function") or {}).get("name")))
    }
    return [_result(item) for item in items if _is_result(item) and _id_of(item) not in notes]


def _items(message: Any) -> Iterator[dict[str, Any]]:
    """Yield a message, and the blocks and tool calls in it."""
    if isinstance(message, dict):
        yield message
        for inner in (message.get("content"), message.get("tool_calls")):
            yield from (item for item in (inner if isinstance(inner, list) else ()) if isinstance(item, dict))


def _id_of(item: dict[str, Any]) -> str:
    return str(next(filter(None, map(item.get, ("tool_use_id", "tool_call_id", "call_id", "id"))), None))


def _is_result(item: dict[str, Any]) -> bool:
    is_typed = str(item.get("type")).endswith(("tool_result", "_call_output"))
    return is_typed or item.get("role") in ("tool", "function")


def _result(item: dict[str, Any]) -> ToolResult:
    code, output = _exit_code_and_output(_text(item.get("content", item.get("output")))[:_READ_CHARS])
    lines = [line for line in output.splitlines() if line.strip()]
    is_message = len(lines) <= _MESSAGE_LINES
    if code is None:
        is_marked = item.get("is_error") is True or item.get("status") == "failed"
        failed = is_marked or (is_message and bool(_NOT_RUN.match(output)))
    elif code == 0 or not lines:
        failed = code not in (0, 1)  # 1 in silence is how a search finds nothing
    else:  # a test that fails, or `cat a b` without b, has still shown the model something
        failed = is_message and (all(map(_COMPLAINT.match, lines)) or bool(_OWN_SANDBOX.search(output)))
    return ToolResult(output or f"exit code {code}", failed)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return str(content["text"]) if "text" in content else json.dumps(content)
    return "" if content is None else str(content)


def _exit_code_and_output(text: str) -> tuple[int | None, str]:
    """Split a result into a command's exit code, if it gives one, and the command's own output."""
    text, code = _TRAILER.sub("", text).strip(), None
    position = 0
    while heading := _HEADING.match(text, position):
        code, position = int(heading["code"]) if heading["code"] else code, heading.end()
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        fields = json.loads(text[position:])
        fields = fields | (fields.get("metadata") or {}) | (fields.get("outcome") or {})
        if (key := next((key for key in _CODE_KEYS if key in fields), None)) and code is None:
            return int(fields[key]), "".join(fields.get(key) or "" for key in _OUTPUT_KEYS).strip()
    return code, text[position:].strip()
