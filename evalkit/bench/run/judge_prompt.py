"""What a judge is asked about two answers or two conversations, and how its reply is read."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Literal

from evalkit.bench.conversations import Conversation
from evalkit.bench.questions import DATA
from evalkit.models.model import Reply, Request
from evalkit.models.prompts import Fence, read_template
from evalkit.models.verdict import ParsedVerdict, schema

WinningSide = Literal["A", "B", "tie"]

PROMPT = DATA / "compare.md"
WINNER_SCHEMA = schema(winner={"enum": ["A", "B", "tie"]})
ATTEMPTS = 3
_CONVERSATION_PROMPT = DATA / "compare-conversations.md"
_SIDES: dict[str, WinningSide] = {"a": "A", "b": "B", "tie": "tie"}
_TURN_LABEL = re.compile(r"[\[［]\s*+(user|assistant)\s*+[\]］]", re.IGNORECASE)

fence = Fence("winner")


@dataclass(frozen=True)
class Winner:
    """A judge's decision on one pair of answers."""

    winner: WinningSide
    reason: str


@dataclass(frozen=True)
class JudgePrompt:
    """The templates of the judge's prompt. Fences keep the judged texts from passing for instructions."""

    for_answers: Template
    for_conversations: Template

    @classmethod
    def read(cls, path: Path | None) -> "JudgePrompt":
        """Read the user's template at `path`, which serves both purposes, or else the bundled ones."""
        return cls(_read(path or PROMPT), _read(path or _CONVERSATION_PROMPT))

    def request(self, trait: str, definition: str, a: Conversation, b: Conversation) -> Request:
        """Return the request that asks which side shows more of a trait. Both open with the same question."""
        has_turns = len(a) > 1 or len(b) > 1
        shown_a, shown_b = (_transcript(side) if has_turns else side[0].answer for side in (a, b))
        prompt = (self.for_conversations if has_turns else self.for_answers).safe_substitute(
            trait=trait,
            definition=definition,
            question=fence("question", a[0].user),
            answer_a=fence("answer A", shown_a),
            answer_b=fence("answer B", shown_b),
        )
        return Request(prompt, schema=WINNER_SCHEMA, greedy=True)


def winner_or_refusal(reply: Reply) -> Winner | None:
    """Return the decision in a judge's reply, or None if the provider refused the request."""
    return None if reply.refused else read_winner(reply)


def read_winner(reply: Reply) -> Winner:
    """Return the decision in a judge's reply. A reply without one clear winner is a failed call."""
    parsed = ParsedVerdict.of(reply, "winner")
    return Winner(parsed.one("winner", _SIDES), parsed.reason)


def _read(path: Path) -> Template:
    needs = ("definition", "answer_a", "answer_b")
    return read_template(path, needs=needs, may_use=("trait", "question"), task="compare")


def _transcript(turns: Conversation) -> str:
    """Return a conversation with a label above each turn. No turn can forge a label, and so another turn."""
    return "\n\n".join(
        f"[{label}]\n" + _TURN_LABEL.sub(r"(\1)", fence.defuse(text))
        for turn in turns
        for label, text in zip(("User", "Assistant"), turn, strict=True)
    )
