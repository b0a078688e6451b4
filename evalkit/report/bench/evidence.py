"""The verdicts behind the ratings, with their questions, answers and reasons, and those that fit the page."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from evalkit.bench.ratings.verdicts import A_WON, B_WON, TIE, VerdictTable
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.results import AskedLine, BenchRun, ReasonLine
from evalkit.bench.run.saved import SavedAnswer
from evalkit.errors import EvalkitError
from evalkit.store.records import iter_jsonl

_MOST_ROWS = 20_000  # of a table: several times what a page holds
_WINNERS: dict[int, Literal["A", "B", "tie"]] = {A_WON: "A", B_WON: "B", TIE: "tie"}


@dataclass(frozen=True)
class VerdictEvidence:
    kept: Literal["whole", "examples", "verdicts"]
    total: int  # verdicts, also those that are not here
    verdicts: Sequence[ReasonLine]
    questions: Mapping[str, str]  # by id
    answers: Mapping[tuple[str | None, str], str] = field(default_factory=dict)  # by model and question

    def pair(self, verdict: ReasonLine) -> list[str]:
        """Empty where only verdicts were kept."""
        models = (verdict.model_a, verdict.model_b) if self.answers else ()
        return [self.answers[model, verdict.question] for model in models]


def evidence_of_run(folder: BenchFolder, run: BenchRun) -> VerdictEvidence:
    """From the folder's files. Where one is missing, damaged or another run's, from the record's examples."""
    with suppress(EvalkitError):
        verdicts = list(iter_jsonl(folder.reasons, ReasonLine, own=True))
        questions = {line.id: line.question for line in iter_jsonl(folder.asked, AskedLine, own=True)}
        answers = {
            (line.model, line.question): line.response
            for line in iter_jsonl(folder.responses, SavedAnswer, own=True)
            if line.response is not None
        }
        if verdicts and all(
            one.trait in run.traits
            and one.question in questions
            and all(
                name in run.models and (name, one.question) in answers for name in (one.model_a, one.model_b)
            )
            for one in verdicts
        ):
            return VerdictEvidence("whole", len(verdicts), verdicts, questions, answers)
    return _examples(run)


def evidence_of_table(table: VerdictTable) -> VerdictEvidence:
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
    return VerdictEvidence("verdicts", len(table), verdicts, {one.question: one.question for one in verdicts})


def _examples(run: BenchRun) -> VerdictEvidence:
    verdicts: list[ReasonLine] = []
    questions: dict[str, str] = {}
    answers: dict[tuple[str | None, str], str] = {}
    for trait, examples in run.examples.items():
        for one in examples:
            key = str(len(verdicts))  # an example has no id, and two questions may be alike up to the cut
            questions[key] = one.question
            answers[one.model_a, key], answers[one.model_b, key] = one.answer_a, one.answer_b
            shared = one.model_dump(include={"model_a", "model_b", "winner", "judge", "reason"})
            verdicts.append(ReasonLine(trait=trait, question=key, **shared))
    total = max(len(verdicts), sum(judge.verdicts for judge in run.diagnostics.values()))
    return VerdictEvidence("examples", total, verdicts, questions, answers)


EMBEDDED_CHARS = 1_500_000
_MARKUP_CHARS = 500  # around each verdict


def excerpt(evidence: VerdictEvidence) -> list[ReasonLine]:
    """Traits take turns, and no text is cut: a verdict that does not fit is left out."""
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


def _new_models_first(verdicts: Sequence[ReasonLine]) -> list[ReasonLine]:
    """Otherwise by chance, so that the excerpt favours no question and no outcome."""
    seen: set[str] = set()

    def models_added(verdict: ReasonLine) -> int:
        before = len(seen)
        seen.update((verdict.model_a, verdict.model_b))
        return len(seen) - before

    return sorted(random.Random(0).sample(verdicts, len(verdicts)), key=lambda one: -models_added(one))
