"""Reading a line of a production log as a question and its answer."""

from typing import Any

_QUESTIONS, _ANSWERS = ("question", "prompt", "input"), ("response", "answer", "output", "completion")


def as_exchange(line: Any) -> Any:
    """Return the line with `question` and `response` filled in, where it has them under other names.

    They are taken from other usual keys, or else from the first turn of `messages`.
    """
    if not isinstance(line, dict):
        return line
    messages = line.get("messages")
    turns = [turn for turn in messages if isinstance(turn, dict)] if isinstance(messages, list) else []
    found: dict[str, Any] = {}
    for keys, role in ((_QUESTIONS, "user"), (_ANSWERS, "assistant")):
        values = [
            *(line[key] for key in keys if key in line),
            *(_text(turn) for turn in turns if turn.get("role") == role),
        ]
        found |= {keys[0]: values[0]} if values else {}
    return line | found


def _text(message: dict[str, Any]) -> Any:
    if isinstance(content := message.get("content"), list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content
