"""A bench run: plan, answer, freeze, judge, rate."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evalkit import __version__
from evalkit.bench.features.counts import ANSWER_CHARS, feature_warnings, mean_features
from evalkit.bench.questions import definitions
from evalkit.bench.ratings.conclusion import conclude
from evalkit.bench.ratings.diagnostics import diagnose, judge_warnings
from evalkit.bench.ratings.differences import PairDifferences, linked_to, pair_differences, pairs_to_show
from evalkit.bench.ratings.result_warnings import thin_links
from evalkit.bench.ratings.style import control_style
from evalkit.bench.ratings.verdicts import verdict_table, write_verdicts
from evalkit.bench.run.answers import Answers, freeze, generate
from evalkit.bench.run.config import Bench
from evalkit.bench.run.entries import check_entries, guarded
from evalkit.bench.run.folder import BenchFolder
from evalkit.bench.run.judge_prompt import JudgePrompt
from evalkit.bench.run.judging import JudgedPair, Panel
from evalkit.bench.run.plan import BenchPlan, make_plan, own_models
from evalkit.bench.run.results import AskedLine, BenchRun, JudgeRun, ReasonLine, SubjectRun
from evalkit.bench.run.sample_pairs import EXAMPLE_CHARS, example_pairs
from evalkit.bench.run.standings import persona_shifts, rate_linked, unrated_warnings
from evalkit.bench.settings import BenchSettings
from evalkit.logs import log
from evalkit.models.cost_limit import CostLimit
from evalkit.models.model import ModelSettings
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import Spending
from evalkit.names import listed
from evalkit.notices import Notice, Stage
from evalkit.store import home
from evalkit.store.digests import digest, text_digest
from evalkit.store.history import remember
from evalkit.store.records import write_json, write_jsonl
from evalkit.store.stored_settings import StoredSettings, identified, settings_digest, settings_of


def inputs(bench: Bench, flags: BenchSettings) -> list[Path]:
    """Return every file that the run reads, so that it can refuse to overwrite one."""
    personas = [subject.persona.path for subject in bench.models.values() if subject.persona]
    systems = [model.options.system.path for model in bench.entries.values() if model.options.system]
    return [bench.path, *bench.private_files, *personas, *systems, *filter(None, [flags.judge_prompt])]


def idle_flags(bench: Bench, flags: BenchSettings) -> Iterator[Notice]:
    """Yield a warning for each setting or model option that has no effect on this bench."""
    subjects = [model.source for model in bench.models.values() if isinstance(model.source, ModelSpec)]
    yield from flags.no_effect_warnings(subjects, list(bench.judges.values()))
    for entry, model in bench.entries.items():
        yield from model.idle_options(entry)


def run_bench(
    bench: Bench,
    flags: BenchSettings,
    withheld: Sequence[str],
    fresh: str | None = None,
    notices: Sequence[Notice] = (),
) -> BenchRun:
    """Run the bench, write its files, and return its record. The caller must hold the folder's lock.

    No model or command gets the `withheld` variables. `fresh` is the mark of a --fresh run's calls.
    `notices` come first among the record's own.
    """
    folder, prompt = BenchFolder(flags.outdir), JudgePrompt.read(flags.judge_prompt)
    plan = make_plan(bench, flags.seed, folder.schedule)
    settings = guarded(ModelSettings.of(flags, withheld, fresh), [*folder.files, *bench.private_files])
    check_entries(bench, settings)
    log.info(f"Models: {len(bench.models)}. Questions: {len(bench.asked):,}. Pairs to judge: {len(plan):,}.")
    cost_limit = CostLimit(settings)
    panel = Panel(bench, prompt, folder.verdict_cache, settings, cost_limit, flags.check_judge)
    if flags.check_judge or flags.fresh or not folder.answer_cache.exists():
        panel.check()  # otherwise the verdicts may all be stored, which only the answers can tell
    answers = generate(bench, folder, settings, flags, cost_limit)
    panel.check_if_due(plan, answers)  # a judge that fails must not cost the last result
    folder.drop_results()
    freeze(bench, answers, folder, flags.seed, flags.max_tokens)
    plan.save(folder.schedule)
    judged, judges = panel.judge(plan, answers)
    write_verdicts(folder.verdicts, (pair.verdict for pair in judged))
    write_jsonl(
        folder.asked,
        (AskedLine(id=asked.id, question=asked.question, followups=asked.followups) for asked in bench.asked),
    )
    write_jsonl(
        folder.reasons, (ReasonLine(**pair.verdict._asdict(), reason=pair.decision.reason) for pair in judged)
    )
    record = _record(bench, flags, plan, answers, judged, judges)
    added = {
        **dict(Spending.total([*panel.spent, *(given.spent for given in answers.values())])),
        "settings": _settings(bench, flags, prompt, record),
        "notices": (*notices, *record.notices),
    }
    record = _add_to_history(record.replace(**added), digest([pair.verdict for pair in judged]))
    write_json(folder.record, record)
    with suppress(OSError):  # the history has warned of it
        shutil.copy(folder.verdicts, BenchFolder(home.history() / str(record.id)).verdicts)
    return record


def _settings(bench: Bench, flags: BenchSettings, prompt: JudgePrompt, run: BenchRun) -> StoredSettings:
    def named(entries: Mapping[str, SubjectRun | JudgeRun]) -> StoredSettings:
        return {
            name: identified(entry.identity.name, entry.identity.fingerprint)
            for name, entry in entries.items()
        }

    personas = {name: subject.persona for name, subject in bench.models.items() if subject.persona}
    resolved = {
        "sandbox": next(filter(None, (model.identity.sandbox for model in run.models.values())), None),
        "judge_prompt": flags.judge_prompt
        and identified(flags.judge_prompt.name, text_digest(prompt.for_answers.template)),
        "anchor": bench.anchor,
        "anchor_factor": bench.anchor_factor,
        "comparisons": bench.comparisons,
        "traits": list(bench.questions),
        "questions": bench.question_file and identified(bench.question_file.name, bench.asked_sha256),
        "question_set": bench.question_set,
        "kinds": bench.kinds or None,
        "custom_traits": {name: text for name, text in bench.definitions.items() if name not in definitions()}
        or None,
        "models": named(run.models),
        "personas": {
            name: identified(persona.path.name, text_digest(persona.text))
            for name, persona in personas.items()
        },
        "judges": named(run.judges),
        "options": {
            entry: model.options.stored for entry, model in bench.entries.items() if model.options.stored
        }
        or None,
    }
    return settings_of(flags, resolved)


def _add_to_history(run: BenchRun, verdicts: str) -> BenchRun:
    """Give the run its id, and add it to the history.

    The same run again keeps its id, and a finished run takes the place of its unfinished tries.
    """
    setup = settings_digest({**(run.settings or {}), "timeout": None})
    failed = run.failed_answers or run.failed_verdicts
    run_id = (setup if failed else digest(setup, verdicts, run.features))[:8]
    run = run.replace(id=run_id)
    fault = remember(run_id, run, None, supersedes=None if failed else setup[:8])
    return run.adding(Stage.RESULT.warning("not_in_history", fault)) if fault else run


def _record(
    bench: Bench,
    flags: BenchSettings,
    plan: BenchPlan,
    answers: Mapping[str, Answers],
    judged: list[JudgedPair],
    judges: dict[str, JudgeRun],
) -> BenchRun:
    verdicts = [pair.verdict for pair in judged]
    ratings = rate_linked(verdicts, bench.anchor, flags.resamples, flags.seed, flags.resample)
    texts = {
        (name, question): text for name, given in answers.items() for question, text in given.texts.items()
    }
    table = verdict_table(verdicts) if verdicts else None
    lengths = {place: len(text) for place, text in texts.items()}
    diagnostics = diagnose(table, lengths, own_models(bench)) if table else {}
    style, conclusion = None, None
    differences: tuple[PairDifferences, ...] = ()
    if linked := linked_to(bench.anchor, verdicts):
        rated, pairs = verdict_table(linked), pairs_to_show(list(bench.models), bench.anchor)
        differences = pair_differences(rated, bench.anchor, pairs, flags.resamples, flags.seed)
        conclusion = conclude(rated, bench.anchor, differences)
        if flags.style_control:
            style = control_style(rated, texts, bench.anchor, flags.resamples, flags.seed, flags.resample)
    failed_verdicts = sum(run.calls.failed for run in judges.values())
    return BenchRun(
        evalkit=__version__,
        example=flags.example,
        anchor=bench.anchor,
        models={name: given.run for name, given in answers.items()},
        judges=judges,
        traits=bench.definitions,
        question_set=bench.question_file.name if bench.question_file else None,
        questions=len(bench.asked),
        max_tokens=flags.max_tokens,
        comparisons=len(plan),
        failed_answers=sum(given.run.calls.failed for given in answers.values()),
        failed_verdicts=failed_verdicts,
        skipped_comparisons=len(plan) - len(judged) - failed_verdicts,
        ratings=ratings,
        shifts=persona_shifts(bench, verdicts, flags.resamples, flags.seed),
        features=mean_features(
            ((name, text[:ANSWER_CHARS]) for (name, _), text in texts.items()), partial=True
        ),
        diagnostics=diagnostics,
        notices=(
            *plan.notices,
            *_cut_off_warnings(answers, flags.max_tokens),
            *_refusal_warnings(answers, judges),
            *_uneven_warnings(judged, answers),
            *(thin_links(table) if table else ()),
            *unrated_warnings(bench, ratings),
            *ratings.notices,
            *judge_warnings(diagnostics),
            *(style.notices if style else ()),
            *feature_warnings(),
        ),
        style=style,
        bundled_set=bench.question_set,
        private=flags.private,
        example_chars=EXAMPLE_CHARS,
        examples=example_pairs(judged, answers),
        conclusion=conclusion,
        differences=differences,
    )


def _uneven_warnings(judged: Sequence[JudgedPair], answers: Mapping[str, Answers]) -> Iterator[Notice]:
    def followups(model: str, question: str) -> list[str]:
        return [turn.user.strip() for turn in answers[model].conversations[question][1:]]

    pairs = (pair.comparison for pair in judged)
    if count := sum(followups(a, question) != followups(b, question) for question, a, b, _ in pairs):
        yield Stage.REVIEW.warning(
            "uneven_conversations",
            f"pairs of conversations in which the users' later turns differ: {count:,}. "
            "They are judged whole, so a difference may come from the users. To ask a live model the same "
            "follow-ups, take the questions from the log.",
        )


def _refusal_warnings(answers: Mapping[str, Answers], judges: Mapping[str, JudgeRun]) -> Iterator[Notice]:
    counts = {name: given.run.refused for name, given in answers.items()}
    counts |= {f"the judge {name}": run.refused for name, run in judges.items()}
    if named := listed([f"{name} {count:,}" for name, count in counts.items() if count]):
        yield Stage.REVIEW.warning(
            "refused",
            f"requests that a provider refused: {named}. Their pairs are left out; --fresh asks again.",
        )


def _cut_off_warnings(answers: Mapping[str, Answers], max_tokens: int) -> Iterator[Notice]:
    if count := sum(len(given.cut_off) for given in answers.values()):
        yield Stage.REVIEW.warning(
            "cut_off",
            f"answers cut off, and judged as they stand: {count:,}. Raise --max-tokens ({max_tokens:,}).",
        )
