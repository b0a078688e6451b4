"""Reading a line of a production log as a question and its answer, or as a whole conversation."""

from collections.abc import Iterator
from typing import Any

from evalkit.bench.conversations import Turn, as_messages

_QUESTIONS, _ANSWERS = ("question", "prompt", "input"), ("response", "answer", "output", "completion")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant", "model": "assistant"}
_TOOL_PARTS = ("tool_use", "tool_result", "tool-call", "tool-result")
_THOUGHT_PARTS = ("thinking", "reasoning")


def as_exchange(line: Any) -> Any:
    """Return the line with `question` and `response` filled in, where it has them in another usual form.

    A conversation of several turns also gets `followups`, and `messages` with only its questions and answers.
    """
    if not isinstance(line, dict):
        return line
    question, response = _question_in(line), next(([line[key]] for key in _ANSWERS if key in line), [])
    said, answers = _chat(line)
    if len(answers) < len(said) and response and isinstance(response[0], str) and response[0] not in answers:
        answers.append(response[0])
    turns = list(map(Turn, said, answers))  # a last "Thanks" that got no answer is left out
    asked = [turn.user for turn in turns] or said
    found: dict[str, Any] = {"messages": as_messages(turns) if len(turns) > 1 else None}
    for key, values in (("question", [*question, *asked]), ("response", [*response, *answers])):
        found |= {key: values[0]} if values else {}
    if asked and not answers and not response:
        found["response"] = None
    return {"followups": asked[1:]} | line | found


def _question_in(line: dict[str, Any]) -> list[Any]:
    """Return the question that the line's own keys give, as a list of one or none."""
    if isinstance(line.get("instruction"), str) and not ("question" in line or "prompt" in line):
        parts = (line.get(key) for key in ("instruction", "input", "context"))  # Alpaca's keys, and Dolly's
        return ["\n\n".join(text for part in parts if part is not None and (text := str(part).strip()))]
    return [line[key] for key in _QUESTIONS if key in line][:1]


def _chat(line: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the user's turns and the answers to them. Only the last turn can lack its answer.

    Messages in a row from one side are one turn. A greeting before the first question is no answer.
    """
    turns: dict[str, list[list[str]]] = {"user": [], "assistant": []}
    last = None
    for role, text in _messages(line):
        if role == "assistant" and not turns["user"]:
            continue
        if role != last:
            turns[role].append([])
        turns[role][-1].append(text)
        last = role
    said, answers = (["\n\n".join(parts) for parts in side] for side in turns.values())
    return said, answers


def _messages(line: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the role and text of each message, without system prompts, thinking and the use of tools."""
    messages = line.get("messages") or line.get("conversations")  # the second is ShareGPT's
    for message in messages if isinstance(messages, list) else ():
        if not isinstance(message, dict):
            continue
        role = _ROLES.get(str(message.get("role") or message.get("from")).lower())
        content = message.get("content", message.get("value"))
        parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
        uses_tool = any(part.get("type") in _TOOL_PARTS for part in parts)
        # "Let me look that up" beside a tool call is not yet the answer.
        if role == "assistant" and (uses_tool or message.get("tool_calls") or message.get("function_call")):
            continue
        shown = (part for part in parts if part.get("type") not in (*_TOOL_PARTS, *_THOUGHT_PARTS))
        text = "".join(str(part.get("text") or "") for part in shown) if parts else content
        if role and isinstance(text, str | int | float) and str(text).strip():
            yield role, str(text)
