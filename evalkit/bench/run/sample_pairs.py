"""A few judged pairs for each trait and model, to show what stands behind a rating."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from evalkit.bench.conversations import Conversation
from evalkit.bench.run.answers import Answers
from evalkit.bench.run.judging import JudgedPair
from evalkit.bench.run.results import Example
from evalkit.store.digests import digest

EXAMPLE_CHARS = 600


def example_pairs(judged: Iterable[JudgedPair], answers: Mapping[str, Answers]) -> dict[str, list[Example]]:
    """Return, for each trait, a win and a loss of each model, or a tie for a model that has neither.

    The pairs are picked by their digests, which is as good as chance and the same in every run.
    """
    shown: dict[str, set[tuple[str, str]]] = defaultdict(set)
    examples: dict[str, list[Example]] = defaultdict(list)
    for question, comparison, decision in sorted(
        judged, key=lambda pair: (pair.decision.winner == "tie", digest(pair.comparison))
    ):
        _, a, b, judge = comparison
        seen = shown[question.trait]
        if decision.winner == "tie":
            outcomes = {(model, "tie") for model in (a, b) if not {(model, "won"), (model, "lost")} & seen}
        else:
            outcomes = {(a, "won"), (b, "lost")} if decision.winner == "A" else {(a, "lost"), (b, "won")}
        if outcomes - seen:
            seen |= outcomes
            examples[question.trait].append(
                Example(
                    question=_cut(question.question),
                    model_a=a,
                    model_b=b,
                    answer_a=_shortened(answers[a].conversations[question.id]),
                    answer_b=_shortened(answers[b].conversations[question.id]),
                    winner=decision.winner,
                    judge=judge,
                    reason=_cut(decision.reason),
                )
            )
    return dict(sorted(examples.items()))


def _shortened(turns: Conversation) -> str:
    """Return an answer, or the first and the last turn of a conversation. Each text is cut by itself."""
    if len(turns) == 1:
        return _cut(turns[0].answer)
    followup = f"**User, turn {len(turns)}:** {_cut(turns[-1].user)}"
    return "\n\n".join([_cut(turns[0].answer), followup, _cut(turns[-1].answer)])


def _cut(text: str) -> str:
    return text if len(text) <= EXAMPLE_CHARS else text[:EXAMPLE_CHARS] + "…"
