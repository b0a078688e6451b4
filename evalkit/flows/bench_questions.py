"""`bench write-questions`, from its flags to its file."""

from dataclasses import dataclass
from pathlib import Path

from evalkit.bench.question_writer import QuestionWriter
from evalkit.bench.questions import definitions
from evalkit.bench.ratings.indices import trait_key
from evalkit.call_settings import CallSettings
from evalkit.errors import EvalkitError, UsageError
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, require_callable
from evalkit.models.runner import Runner
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import CallCounts, Spending
from evalkit.names import MAX_NAME_CHARS, is_name, nearest
from evalkit.persona.sources.table import source_secrets
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import open_cache
from evalkit.store.files import refuse_overwrite
from evalkit.store.locks import file_lock
from evalkit.store.records import Record, write_jsonl

MAX_DEFINITION_CHARS = 4000


@dataclass(frozen=True)
class WritingJob:
    """What the user asked `bench write-questions` for."""

    trait: str
    definition: str | None  # None for a built-in trait's own
    count: int
    model: ModelSpec
    out: Path
    force: bool


class WrittenQuestions(Record):
    """What `bench write-questions --json` prints."""

    out: Path | None  # null if no question was kept
    trait: str
    definition: str
    questions: int
    dropped: dict[str, int]
    shortfall: str | None  # why there are fewer questions than were asked for
    calls: CallCounts
    cost: float | None


def write_questions(job: WritingJob, chosen: CallSettings) -> WrittenQuestions:
    """Have the model write the questions, and save those that are kept, even if they are too few.

    Calls are cached beside the file until it is whole, so the same command goes on after a failure.
    """
    writer = QuestionWriter(*_trait_of(job))
    settings, system = ModelSettings.of(chosen, source_secrets()), job.model.options.system
    refuse_overwrite([job.out], [system.path if system else None])
    require_callable([(job.model, open_judge)], settings)
    cache_file = job.out.with_name(f".{job.out.name}{CACHE_SUFFIX}")
    with file_lock(job.out):
        if job.out.exists() and not job.force:
            raise EvalkitError(f"{job.out} exists already. Pass another --out, or --force to replace it.")
        with open_cache(cache_file) as cache, open_judge(job.model, settings) as model:
            runner = Runner.of(model, cache, settings)
            shortfall = writer.write(runner, job.count)
            spent = Spending.of(model.identity, runner.meter)
        if writer.kept:
            write_jsonl(job.out, writer.kept)
        if not shortfall:
            cache_file.unlink(missing_ok=True)
    return WrittenQuestions(
        out=job.out if writer.kept else None,
        trait=writer.trait,
        definition=writer.definition,
        questions=len(writer.kept),
        dropped={cause: writer.dropped[cause] for cause in ("duplicates", "orders", "unusable")},
        shortfall=shortfall,
        **dict(spent),
    )


def _trait_of(job: WritingJob) -> tuple[str, str]:
    """Return the trait's key and its definition."""
    if not is_name(key := trait_key(job.trait)):
        raise UsageError(f"--trait needs a name of 1 to {MAX_NAME_CHARS} printable characters.")
    definition = definitions().get(key) if job.definition is None else job.definition.strip()
    if definition is None:
        raise UsageError(
            f"{key} is not a built-in trait, so it needs --definition. {nearest(key, definitions())}"
        )
    if not 0 < len(definition) <= MAX_DEFINITION_CHARS:
        raise UsageError(
            f"--definition must say what shows the trait, in 1 to {MAX_DEFINITION_CHARS:,} characters."
        )
    return key, definition.encode(errors="replace").decode()
