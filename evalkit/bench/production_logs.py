"""A line of a production log, as a question and its answer."""

from typing import Any

_QUESTIONS, _ANSWERS = ("question", "prompt", "input"), ("response", "answer", "output", "completion")


def as_exchange(line: Any) -> Any:
    """With `question` and `response` taken from other usual keys, or from the first turn of `messages`."""
    if not isinstance(line, dict):
        return line
    messages = line.get("messages")
    turns = [one for one in messages if isinstance(one, dict)] if isinstance(messages, list) else []
    found: dict[str, Any] = {}
    for keys, role in ((_QUESTIONS, "user"), (_ANSWERS, "assistant")):
        said = [
            *(line[key] for key in keys if key in line),
            *(_text(one) for one in turns if one.get("role") == role),
        ]
        found |= {keys[0]: said[0]} if said else {}
    return line | found


def _text(message: dict[str, Any]) -> Any:
    if isinstance(content := message.get("content"), list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content
