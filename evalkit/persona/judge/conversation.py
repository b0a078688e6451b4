"""Turn an agent's exchange with its model into a conversation that a person can follow, for any API."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from evalkit.models.exchange import Exchange
from evalkit.persona.records.exchanges import Speaker, Step

_ROLES: dict[object, Speaker] = {
    "system": "system",
    "developer": "system",
    "user": "agent",
    "assistant": "model",
    "tool": "tool result",
    "function": "tool result",
}
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "summary")
_INSIDE = ("choices", "message", "text", "refusal", "content", "output", "stdout", "stderr", "tool_calls")
_ARGUMENTS = ("arguments", "input", "action", "operation")
_LONGEST, _SHORTEST = 8000, 200  # characters that are kept of a step


def steps_of(exchange: Exchange) -> list[Step]:
    """Return the steps of an exchange. Each appears once, though the agent sends it with every request."""
    steps, sent, shown = list[Step](), Counter[int](), set[Step]()
    for turn in exchange.turns:
        settings: Any = exchange.parts[turn.settings]
        if turn.refused:
            steps.append(Step(who="refused", text=f"{turn.refused}\n{turn.route}\n{settings}"))
            continue
        new = [
            step
            for step in _steps_in([settings.get("system"), settings.get("instructions")], "system")
            if step not in shown
        ]
        in_request = Counter[int]()
        for part in turn.messages:
            in_request[part] += 1
            if in_request[part] > sent[part]:
                new += (step for step in _steps_in(exchange.parts[part], "agent") if step not in shown)
        sent |= in_request
        answer = (
            [Step(who="failed", text=turn.error)] if turn.error else list(_steps_in(turn.answer, "model"))
        )
        if turn.status is None and not turn.error:
            answer = [Step(who="failed", text="The review ended before the model answered.")]
        steps += [*new, *answer]
        shown.update(answer, (step for step in new if step.who == "system"))
    return steps


def _steps_in(value: Any, who: Speaker) -> Iterator[Step]:
    """Yield the steps in a message, or in any part of one. `who` is the speaker unless it names another."""
    if isinstance(value, str) and value.strip():
        yield Step(who=who, text=value)
    elif isinstance(value, list):
        for part in value:
            yield from _steps_in(part, who)
    elif isinstance(value, dict):
        kind, who = str(value.get("type")), _ROLES.get(str(value.get("role")), who)
        call = value.get("function") or value.get("function_call") or value.get("custom") or value
        if isinstance(call, dict) and (key := next((key for key in _ARGUMENTS if key in call), None)):
            yield Step(who="tool call", text=f"{call.get('name') or kind} {_arguments(call[key])}")
        if "image" in kind or kind in ("document", "file", "input_file"):
            yield Step(who=who, text=f"({kind})")
        if kind.endswith(("tool_result", "_call_output")):
            who = "tool result"
        for key in _THOUGHTS:
            yield from _steps_in(value.get(key), "thought")
        for key in _INSIDE:
            yield from _steps_in(value.get(key), "thought" if kind == "reasoning" else who)


def _arguments(given: object) -> str:
    with suppress(ValueError, RecursionError):
        given = json.loads(given) if isinstance(given, str) else given
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def shortened_steps(steps: Sequence[Step], room: int) -> tuple[list[Step], int]:
    """Shorten steps to about `room` characters, and return them with the number of characters lost.

    Long steps lose their ends first. If that is not enough, the middle steps go.
    """
    most = _LONGEST
    while most > _SHORTEST and sum(min(len(step.text), most) for step in steps) > room:
        most = max(most // 2, _SHORTEST)
    ends = max(1, room // _SHORTEST // 2)
    chosen = [*steps[:ends], *steps[-ends:]] if most == _SHORTEST and len(steps) > 2 * ends else steps
    kept = [
        Step(who=step.who, text=f"{step.text[:most]} …") if len(step.text) > most else step for step in chosen
    ]
    return kept, sum(len(step.text) for step in steps) - sum(min(len(step.text), most) for step in chosen)
