"""The verdicts behind the ratings, with their questions, answers and reasons, and those that fit the page."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from evalkit.bench.conversations import Conversation
from evalkit.bench.ratings.verdicts import A_WON, B_WON, TIE, VerdictTable
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.results import AskedLine, BenchRun, ReasonLine
from evalkit.bench.run.saved import SavedAnswer
from evalkit.errors import EvalkitError
from evalkit.store.records import iter_jsonl

EMBEDDED_CHARS = 1_500_000  # the most that a page holds of verdicts and their texts
_MARKUP_CHARS = 500  # around each verdict
_MOST_ROWS = 20_000  # taken from a table of verdicts: several times what a page holds
_WINNERS: dict[int, Literal["A", "B", "tie"]] = {A_WON: "A", B_WON: "B", TIE: "tie"}


@dataclass(frozen=True)
class VerdictEvidence:
    """The verdicts that a page can show, with their questions and answers.

    `kept` says what is at hand: everything, only the shortened examples of run.json, or verdicts without any
    text.
    """

    kept: Literal["whole", "examples", "verdicts"]
    total: int  # verdicts, also those that are not here
    verdicts: Sequence[ReasonLine]
    questions: Mapping[str, str]  # by id
    answers: Mapping[tuple[str | None, str], str] = field(default_factory=dict)  # by model and question
    conversations: Mapping[tuple[str | None, str], Conversation] = field(default_factory=dict)  # of 2+ turns

    def pair(self, verdict: ReasonLine) -> list[str]:
        """Return the two answers that a verdict compares and any follow-ups, or nothing if none were kept."""
        models = (verdict.model_a, verdict.model_b) if self.answers else ()
        keys = [(model, verdict.question) for model in models]
        followups = [turn.user for key in keys for turn in self.conversations.get(key, ())[1:]]
        return [*(self.answers[key] for key in keys), *followups]


def evidence_of_run(folder: BenchFolder, run: BenchRun) -> VerdictEvidence:
    """Read a run's evidence from the files in its folder.

    If one of them is missing, damaged or from another run, the record's examples are used in their place.
    """
    with suppress(EvalkitError):
        verdicts = list(iter_jsonl(folder.reasons, ReasonLine, own=True))
        questions = {line.id: line.question for line in iter_jsonl(folder.asked, AskedLine, own=True)}
        lines = {
            (line.model, line.question): line for line in iter_jsonl(folder.responses, SavedAnswer, own=True)
        }
        answers = {key: line.response for key, line in lines.items() if line.response is not None}
        conversations = {key: line.conversation for key, line in lines.items() if line.messages}
        if verdicts and all(
            verdict.trait in run.traits
            and verdict.question in questions
            and all(
                name in run.models and (name, verdict.question) in answers
                for name in (verdict.model_a, verdict.model_b)
            )
            for verdict in verdicts
        ):
            return VerdictEvidence("whole", len(verdicts), verdicts, questions, answers, conversations)
    return _examples(run)


def evidence_of_table(table: VerdictTable) -> VerdictEvidence:
    """Return evidence from a table of verdicts. A large table gives evenly spaced rows."""
    count = min(len(table), _MOST_ROWS)
    verdicts = [
        ReasonLine(
            trait=table.traits[table.trait[row]],
            question=table.questions[table.question[row]],
            model_a=table.models[table.model_a[row]],
            model_b=table.models[table.model_b[row]],
            winner=_WINNERS[int(table.points[row])],
            judge=table.judges[table.judge[row]],
            reason="",
        )
        for row in (step * len(table) // count for step in range(count))
    ]
    return VerdictEvidence(
        "verdicts", len(table), verdicts, {line.question: line.question for line in verdicts}
    )


def excerpt(evidence: VerdictEvidence) -> list[ReasonLine]:
    """Return the verdicts that fit on the page, taking one from each trait in turn.

    No text is cut: a verdict that does not fit is left out.
    """
    by_trait = defaultdict(list)
    for verdict in evidence.verdicts:
        by_trait[verdict.trait].append(verdict)
    chosen, left = [], EMBEDDED_CHARS
    for turn in zip_longest(*map(_new_models_first, by_trait.values())):
        for verdict in filter(None, turn):
            texts = (evidence.questions[verdict.question], verdict.reason, *evidence.pair(verdict))
            if (size := _MARKUP_CHARS + sum(map(len, texts))) <= left:
                chosen.append(verdict)
                left -= size
    return chosen


def _examples(run: BenchRun) -> VerdictEvidence:
    verdicts: list[ReasonLine] = []
    questions: dict[str, str] = {}
    answers: dict[tuple[str | None, str], str] = {}
    for trait, examples in run.examples.items():
        for example in examples:
            key = str(len(verdicts))  # an example has no id, and two questions may be alike up to the cut
            questions[key] = example.question
            answers[example.model_a, key], answers[example.model_b, key] = example.answer_a, example.answer_b
            shared = example.model_dump(include={"model_a", "model_b", "winner", "judge", "reason"})
            verdicts.append(ReasonLine(trait=trait, question=key, **shared))
    total = max(len(verdicts), sum(judge.verdicts for judge in run.diagnostics.values()))
    return VerdictEvidence("examples", total, verdicts, questions, answers)


def _new_models_first(verdicts: Sequence[ReasonLine]) -> list[ReasonLine]:
    """Shuffle the verdicts, and move to the front those that show a model for the first time.

    The shuffle keeps the excerpt from favouring a question or an outcome.
    """
    seen: set[str] = set()

    def models_added(verdict: ReasonLine) -> int:
        before = len(seen)
        seen.update((verdict.model_a, verdict.model_b))
        return len(seen) - before

    return sorted(random.Random(0).sample(verdicts, len(verdicts)), key=models_added, reverse=True)
