"""What a bench run stores: `run.json`, and the lines of the files that stand behind each verdict."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, FiniteFloat

from evalkit.bench.ratings.conclusion import Conclusion
from evalkit.bench.ratings.diagnostics import JudgeDiagnostics
from evalkit.bench.ratings.differences import Difference, PairDifferences
from evalkit.bench.ratings.elo import Ratings
from evalkit.bench.ratings.style_results import StyleControl
from evalkit.bench.records import RecordWithWarnings
from evalkit.models.model import Identity
from evalkit.models.usage import CallCounts, CallOutcomes
from evalkit.store.records import Record, Version1
from evalkit.store.stored_settings import StoredSettings


class AskedLine(Record):
    """A line of asked.jsonl: one question that the models were asked."""

    version: Version1 = 1
    id: str
    question: str
    followups: tuple[str, ...] = Field((), exclude_if=lambda turns: not turns)


class ReasonLine(Record):
    """A line of reasons.jsonl: one verdict, with the judge's reason."""

    version: Version1 = 1
    trait: str
    question: str  # its id
    model_a: str
    model_b: str
    winner: Literal["A", "B", "tie"]
    judge: str
    reason: str


class SubjectRun(Record):
    """What happened when one model under test answered the questions."""

    identity: Identity
    persona: str | None  # the file's name
    calls: CallOutcomes
    cut_off: int  # answers that reached the token limit, and were kept
    refused: int = 0  # questions that the provider will not answer. They are final, and no failure
    probes: int  # answers for which the probe ran first, and held
    workers: tuple[str, ...]  # Ray nodes


class JudgeCheck(Record):
    """A check that a judge passed: how many known pairs it got right, counting each order as one."""

    right: int
    pairs: int
    needed: int


class JudgeRun(Record):
    """What happened when one judge decided its comparisons."""

    identity: Identity
    calls: CallOutcomes
    refused: int = 0  # pairs that the provider will not judge
    check: JudgeCheck | None = None  # null if it was not checked


class Shift(Record):
    """Elo with the persona minus Elo without it, with 95% bounds from resampling questions, if any."""

    difference: FiniteFloat
    low: FiniteFloat | None
    high: FiniteFloat | None

    @classmethod
    def of(cls, found: Difference) -> "Shift":
        low, high = found.difference_ci or (None, None)
        return cls(difference=found.difference, low=low, high=high)

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


class PersonaShifts(Record):
    """How one persona shifts its model's ratings."""

    baseline: str  # the entry that is the same model without a persona
    traits: dict[str, Shift]  # the largest first


class Example(Record):
    """One judged pair. A text that was cut ends in an ellipsis; the judge saw it whole."""

    question: str
    model_a: str
    model_b: str
    answer_a: str
    answer_b: str
    winner: Literal["A", "B", "tie"]
    judge: str
    reason: str


class _RunHeader(Record):
    """The keys that must open run.json, since `RunFolder.header` reads only the start of the file."""

    version: Version1 = 1
    kind: Literal["bench"] = "bench"
    id: str | None = None  # in the history


class BenchRun(RecordWithWarnings, _RunHeader):  # pydantic puts the last base's fields first
    """The record of a bench run, as run.json holds it. Its notices include those of its ratings and style."""

    evalkit: str
    example: bool  # the bundled example, whose models and judge are rule-based baselines
    anchor: str
    models: dict[str, SubjectRun]
    judges: dict[str, JudgeRun]
    traits: dict[str, str]  # with their definitions
    question_set: str | None  # a private set's file name; null for the bundled, model-written one
    questions: int
    max_tokens: int
    comparisons: int  # scheduled, in all
    failed_answers: int
    failed_verdicts: int
    skipped_comparisons: int  # never judged, since an answer had failed or was refused, or the judge refused
    ratings: Ratings  # after failed calls it may lack models or traits, or be empty
    shifts: dict[str, PersonaShifts]  # by entry with a persona
    features: dict[str, dict[str, FiniteFloat]]  # by model and feature
    diagnostics: dict[str, JudgeDiagnostics]
    example_chars: int  # where the texts of examples are cut
    examples: dict[str, list[Example]]  # by trait: a win and a loss of each model, or else a tie
    # These three are null in a run that was stored without them.
    settings: StoredSettings | None = None
    calls: CallCounts | None = None
    cost: float | None = None  # US dollars; null too where a price is unknown
    style: StyleControl | None = None  # under --style-control
    private: bool = False  # its page leaves out questions, answers, reasons and addresses
    bundled_set: int | None = None  # which of the bundled question sets; null where it was not stored
    conclusion: Conclusion | None = None  # null in a run that was stored without one
    differences: tuple[PairDifferences, ...] = ()

    def gaps(self) -> Iterator[str]:
        """Yield each thing that one part of the record names and another lacks.

        Only an edited record has any.
        """
        rated = [(trait, model) for trait, ranking in self.ratings.traits.items() for model in ranking]
        shown = [
            name
            for pairs in self.examples.values()
            for pair in pairs
            for name in (pair.model_a, pair.model_b)
        ]
        for model in (self.anchor, *(model for _, model in rated), *shown):
            if model not in self.models:
                yield f'"{model}" under "models"'
        for trait in (*self.ratings.traits, *self.examples):
            if trait not in self.traits:
                yield f'"{trait}" under "traits"'
        for trait, model in rated:
            if model not in self.ratings.verdicts.get(trait, {}):
                yield f'count of verdicts for "{model}" on "{trait}"'
