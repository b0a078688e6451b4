"""A bench run: plan, answer, freeze, judge, rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalkit import __version__
from evalkit.bench.answers import Answers, freeze, generate
from evalkit.bench.calling import check_entries
from evalkit.bench.config import Bench
from evalkit.bench.diagnostics import diagnose, judge_warnings
from evalkit.bench.features import mean_features
from evalkit.bench.folder import RunFolder
from evalkit.bench.judging import Judged, judge, read_prompt
from evalkit.bench.pairs import EXAMPLE_CHARS, example_pairs
from evalkit.bench.plan import Plan, judges_that_are_subjects, make_plan
from evalkit.bench.questions import definitions
from evalkit.bench.ratings import Resample
from evalkit.bench.record import BenchRun, JudgeRun
from evalkit.bench.standings import persona_shifts, rate_linked, unrated_warnings
from evalkit.bench.verdicts import verdict_table, write_verdicts
from evalkit.logs import log
from evalkit.models.model import ModelSettings
from evalkit.store.records import write_json


@dataclass(frozen=True)
class Choices:
    """What the command line sets."""

    models: ModelSettings
    judge_prompt: Path | None
    max_tokens: int
    seed: int
    resamples: int
    resample: Resample
    example: bool


def plan_run(bench: Bench, folder: RunFolder, choices: Choices) -> Plan:
    personas = [subject.persona.path for subject in bench.models.values() if subject.persona]
    folder.check([bench.path, *bench.private_files, *personas, *filter(None, [choices.judge_prompt])])
    return make_plan(bench, choices.seed, folder.schedule)


def run_bench(bench: Bench, folder: RunFolder, choices: Choices) -> BenchRun:
    """The caller holds the folder's lock."""
    template = read_prompt(choices.judge_prompt)
    plan = plan_run(bench, folder, choices)
    settings = _guarded(choices.models, [*folder.files, *bench.private_files])
    check_entries(bench, settings)
    log.info(f"Models: {len(bench.models)}. Questions: {len(bench.asked):,}. Pairs to judge: {len(plan):,}.")
    answers = generate(bench, folder, settings, choices.seed, choices.max_tokens)
    folder.drop_results()
    freeze(bench, answers, folder, choices.seed, choices.max_tokens)
    plan.save(folder.schedule)
    judged, judges = judge(bench, plan, answers, template, folder.verdict_cache, settings)
    write_verdicts(folder.verdicts, (pair.verdict for pair in judged))
    record = _record(bench, choices, plan, answers, judged, judges)
    write_json(folder.record, record)
    return record


def _guarded(settings: ModelSettings, protected: list[Path]) -> ModelSettings:
    """Paths become absolute, since a command is opened from BENCH.toml's folder."""
    paths = {"protected": protected, "mounts": settings.sandbox.mounts}
    absolute = {key: tuple(path.absolute() for path in listed) for key, listed in paths.items()}
    return settings.model_copy(update={"sandbox": settings.sandbox.model_copy(update=absolute)})


def _record(
    bench: Bench,
    choices: Choices,
    plan: Plan,
    answers: Mapping[str, Answers],
    judged: list[Judged],
    judges: dict[str, JudgeRun],
) -> BenchRun:
    verdicts = [pair.verdict for pair in judged]
    ratings = rate_linked(bench, verdicts, bench.anchor, choices.resamples, choices.seed, choices.resample)
    texts = {
        (name, question): text for name, given in answers.items() for question, text in given.texts.items()
    }
    lengths = {place: len(text) for place, text in texts.items()}
    diagnostics = (
        diagnose(verdict_table(verdicts), lengths, judges_that_are_subjects(bench)) if verdicts else {}
    )
    failed_verdicts = sum(run.calls.failed for run in judges.values())
    return BenchRun(
        evalkit=__version__,
        example=choices.example,
        anchor=bench.anchor,
        models={name: given.run for name, given in answers.items()},
        judges=judges,
        traits={trait: definitions()[trait] for trait in bench.questions},
        question_set=bench.question_file.name if bench.question_file else None,
        questions=len(bench.asked),
        max_tokens=choices.max_tokens,
        comparisons=len(plan),
        failed_answers=sum(given.run.calls.failed for given in answers.values()),
        failed_verdicts=failed_verdicts,
        skipped_comparisons=len(plan) - len(judged) - failed_verdicts,
        ratings=ratings,
        shifts=persona_shifts(bench, verdicts, choices.resamples, choices.seed),
        features=mean_features((name, text) for (name, _), text in texts.items()),
        diagnostics=diagnostics,
        warnings=[
            *plan.warnings,
            *_cut_off_warnings(answers, choices.max_tokens),
            *unrated_warnings(bench, ratings),
            *ratings.warnings,
            *judge_warnings(diagnostics),
        ],
        example_chars=EXAMPLE_CHARS,
        examples=example_pairs(judged, answers),
    )


def _cut_off_warnings(answers: Mapping[str, Answers], max_tokens: int) -> list[str]:
    count = sum(len(given.cut_off) for given in answers.values())
    wording = f"answers cut off, and judged as they stand: {count:,}. Raise --max-tokens ({max_tokens:,})."
    return [wording] if count else []
