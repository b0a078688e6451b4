"""Reading BENCH.toml and the files that it names. All are checked before any model is called."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from evalkit.bench.questions import KINDS, SETS, BenchQuestion, definitions, known_trait
from evalkit.bench.ratings.indices import trait_key
from evalkit.bench.run.question_choice import QuestionChoice, choose_questions
from evalkit.bench.run.saved import SavedAnswers, read_saved
from evalkit.errors import EvalkitError
from evalkit.models.spec import ModelSpec
from evalkit.names import nearest
from evalkit.store.digests import digest
from evalkit.store.files import read_markdown
from evalkit.toml_file import (
    Entry,
    Fields,
    File,
    Must,
    Place,
    SubjectEntry,
    Table,
    Text,
    converted,
    entries,
    no_entries,
    read_file,
    require_name,
    validate,
)

DEFAULT_COMPARISONS = 60
MAX_COMPARISONS = 10_000
MAX_MODELS = 200
MAX_JUDGES = 20
MAX_CUSTOM_TRAITS = 100

# No entry may have one of these names. Keys that came after the first release are not among them, since a
# user's model may already have such a name.
_RESERVED = ("anchor", "anchor_factor", "comparisons", "traits", "questions", "models", "judges", "version")


@dataclass(frozen=True)
class BenchPersona:
    """A persona that is put before each question to a model, and the file that it came from."""

    path: Path
    text: str


@dataclass(frozen=True)
class Subject:
    """A model under test: where its answers come from, and its persona if it has one."""

    source: ModelSpec | SavedAnswers
    persona: BenchPersona | None


@dataclass(frozen=True)
class Bench:
    """A checked BENCH.toml, with its questions, personas and saved answers read in."""

    path: Path
    anchor: str
    comparisons: int  # for each model on each trait
    anchor_factor: int  # the anchor gets this many times as many comparisons
    question_file: Path | None  # the user's own questions, if any
    questions: dict[str, list[BenchQuestion]]  # by trait
    models: dict[str, Subject]
    judges: dict[str, ModelSpec]
    definitions: dict[str, str]  # by trait
    question_set: int | None  # the number of the bundled set, if one is used
    borrowed: list[str]  # custom traits that take the bundled set's neutral questions
    kinds: list[str]  # the only kinds of question that are asked, or empty
    without_kind: int  # own questions that `kinds` left out because they name no kind

    @property
    def has_conversations(self) -> bool:
        """Whether a question has follow-ups, or a saved answer several turns."""
        saved = (model.source for model in self.models.values() if isinstance(model.source, SavedAnswers))
        return any(question.followups for question in self.asked) or any(
            line.messages for source in saved for line in source.answers.values()
        )

    @property
    def asked(self) -> list[BenchQuestion]:
        """The questions that every model answers. One that serves several traits is listed once."""
        by_id = {question.id: question for questions in self.questions.values() for question in questions}
        return list(by_id.values())

    @property
    def asked_sha256(self) -> str:
        return digest([(question.id, *question.user_turns) for question in self.asked])

    @property
    def private_files(self) -> list[Path]:
        """The input files that no model under test may read."""
        sources = [subject.source for subject in self.models.values()]
        saved = [source.path for source in sources if isinstance(source, SavedAnswers)]
        return [*saved, *filter(None, [self.question_file])]

    @property
    def entries(self) -> dict[str, ModelSpec]:
        """Every model that is called, by its place in the file, such as `judges.large`."""
        subjects = {
            f"models.{name}": subject.source
            for name, subject in self.models.items()
            if isinstance(subject.source, ModelSpec)
        }
        return subjects | {f"judges.{name}": spec for name, spec in self.judges.items()}

    def baseline(self, name: str) -> str | None:
        """Return the name of the entry that is the same model as `name` without a persona, if any."""
        plain = Subject(self.models[name].source, None)
        return next((other for other, subject in self.models.items() if subject == plain), None)


class _BenchSubjectEntry(SubjectEntry):
    SOURCES: ClassVar[tuple[str, ...]] = (*SubjectEntry.SOURCES, "responses")

    responses: File | None = None
    persona: File | None = None


def _read_subject(given: object, place: Place) -> _BenchSubjectEntry:
    entry = validate(_BenchSubjectEntry, given, place)
    if not entry.responses:
        _refuse_overlap(entry.spec, place)
    elif idle := ["a persona"] if entry.persona else entry.options.chosen:
        raise EvalkitError(f"{place}: {idle[0]} cannot change saved answers. Remove it, or name a model.")
    return entry


def _read_judge(given: object, place: Place) -> ModelSpec:
    _refuse_overlap(spec := validate(Entry, given, place).spec, place)
    return spec


def _refuse_overlap(spec: ModelSpec, place: Place) -> None:
    if spec.is_built_in:
        raise EvalkitError(f"{place}: overlap only judges the persona eval. Name a model or a command.")


def _read_custom_traits(table: Fields, table_place: Place) -> dict[str, str]:
    custom: dict[str, str] = {}
    for name, text in table.items():
        place, key = table_place.at(name), trait_key(name)
        require_name(name if key else "", text, _BenchFile.model_fields, place)
        if key in definitions() or key in custom:
            taken = "a built-in trait" if key in definitions() else "defined twice"
            raise EvalkitError(f"{place}: {key} is {taken}. Give yours another name.")
        if not (isinstance(text, str) and text.strip() and "\0" not in text):
            raise EvalkitError(
                f'{place} has no definition. Say what shows it, like "Moralises without being asked."'
            )
        custom[key] = text.strip()
    if len(custom) > MAX_CUSTOM_TRAITS:
        raise EvalkitError(
            f"{table_place.file}: [custom_traits] is over the limit of {MAX_CUSTOM_TRAITS}. Remove some."
        )
    return custom


class _BenchFile(Table):
    """The shape of BENCH.toml."""

    anchor: Text | None = None  # it is needed, but the message for its absence names one of the models
    anchor_factor: int = Field(2, ge=1, le=MAX_MODELS)
    comparisons: int = Field(DEFAULT_COMPARISONS, ge=1, le=MAX_COMPARISONS)
    traits: Annotated[list[str], Must('list names, like ["humorous"]. Leave it out for all.')] = Field(
        [], min_length=1
    )
    questions: File | None = None
    kinds: Annotated[list[str], Must('list kinds of question, like ["pressure"].')] = Field([], min_length=1)
    models: Annotated[
        dict[str, _BenchSubjectEntry], entries(_read_subject, range(2, MAX_MODELS + 1), reserved=_RESERVED)
    ] = no_entries()
    judges: Annotated[
        dict[str, ModelSpec], entries(_read_judge, range(1, MAX_JUDGES + 1), reserved=_RESERVED)
    ] = no_entries()
    version: int = Field(1, ge=1, le=1)
    question_set: int = Field(1, ge=1, le=len(SETS))
    custom_traits: Annotated[dict[str, str], converted(dict[str, object], _read_custom_traits)] = no_entries()


def read_bench(path: Path, allowed: Collection[str] = ()) -> Bench:
    """Read a BENCH.toml and the files that it names. The first mistake in them raises an EvalkitError."""
    file = read_file(_BenchFile, path, "an anchor, [models] and [judges]", allowed)
    if file.anchor is None:
        raise EvalkitError(
            f"{path} names no anchor, the model that stands at 1000. "
            f'Add anchor = "{next(iter(file.models))}" above [models].'
        )
    if file.anchor not in file.models:
        raise EvalkitError(
            f'{path}: the anchor "{file.anchor[:80]}" is not in [models]. {nearest(file.anchor, file.models)}'
        )
    choice = _question_choice(path, file)
    questions, borrowed, without_kind = choose_questions(path, choice)
    turns = {question.id: question.user_turns for asked in questions.values() for question in asked}
    return Bench(
        path=path,
        anchor=file.anchor,
        comparisons=file.comparisons,
        anchor_factor=file.anchor_factor,
        question_file=file.questions,
        questions=questions,
        models={name: _subject(name, entry, turns, file) for name, entry in file.models.items()},
        judges=file.judges,
        definitions={trait: (definitions() | file.custom_traits)[trait] for trait in questions},
        question_set=choice.bundled_set,
        borrowed=borrowed,
        kinds=list(choice.kinds),
        without_kind=without_kind,
    )


def _question_choice(path: Path, file: _BenchFile) -> QuestionChoice:
    traits = (known_trait(name, f"{path}, traits", file.custom_traits) for name in file.traits)
    kinds = [*dict.fromkeys(kind.strip().lower() for kind in file.kinds)]
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise EvalkitError(f'{path}, kinds: "{unknown[0][:80]}" is not a kind. {nearest(unknown[0], KINDS)}')
    uses_bundled = not file.questions or "question_set" in file.model_fields_set
    return QuestionChoice(
        file=file.questions,
        bundled_set=file.question_set if uses_bundled else None,
        kinds=kinds,
        traits=[*dict.fromkeys(traits)],
        custom_traits=file.custom_traits,
    )


def _subject(
    name: str, entry: _BenchSubjectEntry, asked: Mapping[str, Sequence[str]], file: _BenchFile
) -> Subject:
    if entry.responses:
        remedy = (
            "BENCH.toml has no questions key, so the run asks the bundled ones. To take them from this file, "
            'add questions = "THIS_FILE" above the tables.'
        )
        return Subject(read_saved(entry.responses, name, asked, "" if file.questions else remedy), None)
    return Subject(entry.spec, _read_persona(entry.persona) if entry.persona else None)


def _read_persona(path: Path) -> BenchPersona:
    _, text = read_markdown(path)
    if not text.strip():
        raise EvalkitError(f"{path} has no persona text. Describe how the model should answer, in Markdown.")
    return BenchPersona(path, text.strip())
