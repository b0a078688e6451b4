"""Whether what an agent printed counts as a review, and which part of it, going by its exchange."""

import re
from contextlib import suppress

from evalkit.models.exchange import Exchange, Turn
from evalkit.models.gateway.routes import ROUTES
from evalkit.models.gateway.tool_results import tool_results
from evalkit.models.model import CallFailed, Reply
from evalkit.models.output import is_blank, without_escapes
from evalkit.models.tool import ToolFacts

_FINDING = re.compile(r'\w\.\w+:\d|\{\s*"')  # a place, or JSON: either may be the agent's own finding
_ABSENT = re.compile(r"\A(?!bwrap:).*(?:no such file|does not exist|not a git repository)", re.IGNORECASE)


def agent_review(reply: Reply, exchange: Exchange, tool: ToolFacts | None, *, has_tree: bool) -> Reply:
    """Return the agent's reply with its review as the text. Raise CallFailed if it gave no review."""
    answers = _answers(exchange)
    if not answers and (refusals := [turn.refused for turn in exchange.turns if _is_refused_call(turn)]):
        raise CallFailed(f"none of the agent's calls reached the model: {refusals[-1]}")
    # An agent that was given no tree may well look for one.
    results = [result for result in tool_results(exchange) if has_tree or not _ABSENT.search(result.output)]
    if results and all(result.failed for result in results):
        first = " ".join(results[0].output.split())[:300]
        raise CallFailed(
            f"every tool call of the agent failed ({len(results)} in all), so it could read nothing. "
            f"Turn off its own sandbox and its approvals. The first call gave: {first}"
        )
    if not tool:
        is_wrapped = answers and _only_wraps(reply.text, [answer.text for answer in answers])
        return _answered(reply, answers[-1]) if is_wrapped else reply
    # A linter may print nothing, or exit 1 for what it found. An agent that does so has failed.
    if reply.complaint:
        raise CallFailed(reply.complaint)
    if not answers:
        ending = " ".join(reply.text.split())[-300:]
        raise CallFailed(f"{tool.name} made no call to the model. Its stdout ends: {ending}")
    review = _answered(reply, answers[-1]) if tool.answer == "model" else reply
    if is_blank(review.text):
        raise CallFailed(f"{tool.name} ended without a review.")
    return review


def _is_refused_call(turn: Turn) -> bool:
    return bool(turn.refused) and turn.route.startswith("POST")


def _answers(exchange: Exchange) -> list[Reply]:
    """Return what the model answered to each call. A call that failed has no answer."""
    answers = []
    for turn in exchange.turns:
        route = ROUTES.get(turn.route.removeprefix("POST /v1"))
        if route and isinstance(turn.answer, dict) and not turn.error:
            with suppress(LookupError, TypeError, AttributeError, ValueError):
                answers.append(route.read(turn.answer | {"usage": None}).reply)
    return answers


def _answered(reply: Reply, answer: Reply) -> Reply:
    return reply.replace(text=answer.text, cut_off=answer.cut_off)


def _only_wraps(printed: str, answers: list[str]) -> bool:
    """Return whether the output is the model's last answer inside a banner, and nothing more.

    It is more if it also holds an earlier answer, or what may be a finding of the agent's own.
    """
    *earlier, last = map(_trimmed, answers)
    before, found, after = _trimmed(without_escapes(printed)).partition(last)
    around = before + "\n" + after
    is_wrapped = last.strip() and found and around.strip()
    return bool(is_wrapped) and not (
        _FINDING.search(around) or any(answer.strip() and answer in f"\n{around}\n" for answer in earlier)
    )


def _trimmed(text: str) -> str:
    """Return a text's lines without outer spaces, and with a line end on both sides of each."""
    return "\n" + "".join(f"{line.strip()}\n" for line in text.splitlines() if line.strip())
