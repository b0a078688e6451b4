"""`persona improve` from end to end: split, search, write the persona, and test it once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.logs import log
from evalkit.models.roles import open_judge
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import Spending
from evalkit.notices import Notice, Stage, announce
from evalkit.persona.compare.comparison import compare
from evalkit.persona.improve.objective import recall
from evalkit.persona.improve.results import Improved, Named, Tested
from evalkit.persona.improve.search import Search
from evalkit.persona.improve.splits import Splits, split
from evalkit.persona.improve.trials import CallBudget, Trials
from evalkit.persona.improve.writer import Writer
from evalkit.persona.pipeline.pipeline import Pipeline, open_pipeline
from evalkit.persona.pipeline.plan import RunPlan
from evalkit.persona.records.jobs import InstructionsJob, Prepared
from evalkit.persona.records.layout import BatchFolder, PersonaFolder
from evalkit.persona.records.nouns import Nouns, capital, nouns_of
from evalkit.persona.records.persona_file import (
    Persona,
    as_source,
    format_persona,
    front_matter_of,
    read_persona,
)
from evalkit.persona.records.results import RunRecord
from evalkit.persona.records.targets import PullId
from evalkit.persona.sources.dataset import Dataset
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import open_cache
from evalkit.store.digests import text_digest
from evalkit.store.files import read_text, write_text

USUAL_CHARS = 4000

_REUSED = (
    "Other personas have been scored on these test {0}, so choosing by this result overfits. Add newer {0}."
)

Finish = Callable[[PersonaFolder, RunRecord], None]


class SearchFolder(BatchFolder):
    """The folder of a search, with its candidates and the two runs of its test."""

    kind = "improve"

    @property
    def writer_cache(self) -> Path:
        return self.judge_cache.with_name(f"writer{CACHE_SUFFIX}")

    def written(self, text: str) -> Path:
        """Return the path of a mark that this search wrote a file with that text, and so may replace it."""
        return self.personas / f"{text_digest(text)[:16]}.written"


@dataclass(frozen=True)
class ImproveJob:
    """What `persona improve` was asked to do."""

    plan: RunPlan  # of the first persona, in the search's folder
    persona: Path
    out: Path
    writer: ModelSpec
    budget: int
    max_chars: int | None
    force: bool

    @property
    def folder(self) -> SearchFolder:
        return SearchFolder(self.plan.settings.outdir)

    def plan_in(self, name: str, persona: Path) -> RunPlan:
        """Return the plan of a run of this persona, in a folder of this name under the search's."""
        return self.plan.with_persona(persona, self.folder.runs / name)

    def require_replaceable(self) -> None:
        if self.out.exists() and not (self.force or self.folder.written(read_text(self.out)).exists()):
            raise EvalkitError(f"{self.out} exists already. Pass another --out, or --force to replace it.")


def improve(job: ImproveJob, fresh: str | None, finish: Finish) -> Improved:
    """Search for a better persona, write it, and test it. The caller holds the folder.

    `finish` completes the folder of each of the test's two runs.
    """
    first, plan = read_persona(job.persona), job.plan
    with open_pipeline(plan.judge) as pipeline:
        pipeline.require_judge(plan.judge)
        prepared = pipeline.prepare(plan.with_persona(None, job.folder.root).prep)
        assert prepared.dataset
        nouns = nouns_of(prepared)
        with closing(Dataset(prepared.dataset)) as dataset:
            splits = split(prepared.pulls, dataset.rows, first, nouns)
        used = prepared.replace(pulls=(*splits.train, *splits.dev, *splits.test))
        pipeline.prepare_instructions(
            InstructionsJob(outdir=job.folder.root, pulls=used.pulls, persona=job.persona)
        )
        pulls = capital(nouns.pull.many) if nouns.has_bugs else "Pull requests"
        log.info("{}, by time: {} train, {} dev, {} test.".format(pulls, *map(len, splits)))
        trials = Trials(
            pipeline,
            job.plan_in("search", job.persona),
            job.folder,
            used,
            fresh,
            first,
            CallBudget(job.budget),
        )
        writing = plan.judge.model_settings.replace(fresh=fresh)
        with open_judge(job.writer, writing) as model, open_cache(job.folder.writer_cache) as cache:
            most_chars = job.max_chars or max(USUAL_CHARS, len(first.text) * 5 // 4)
            search = Search(trials, Writer(model, cache, writing, pipeline, most_chars), splits, first.text)
            doubts = announce(_doubts(job, search, first, len(prepared.pulls) - len(used.pulls), nouns))
            pipeline.check_judge(plan.judge.replace(model_settings=writing))
            trials.admit(first.text)
            best = search.run()
        _write(job, first, best, splits)
        runs = _tested(job, pipeline, used.replace(pulls=tuple(splits.test)), fresh, finish)
    return _result(job, search, best, runs, prepared, doubts, pipeline.spent)


def _doubts(job: ImproveJob, search: Search, first: Persona, left_out: int, nouns: Nouns) -> Iterator[Notice]:
    pulls = nouns.pull.many
    if job.budget < search.least_budget:
        yield Stage.SETTINGS.warning(
            "budget_too_small",
            f"--budget {job.budget:,} is too small to try one candidate, which takes at least "
            f"{search.least_budget:,} calls on these {pulls}. The persona stays as it is.",
        )
    if first.source_prs is None:
        yield Stage.PREP.warning(
            "persona_unchecked",
            f"{job.persona} has no source_prs, so it may have been built from the {pulls} of dev or "
            "the test.",
        )
    if left_out:
        yield Stage.PREP.warning(
            "source_pulls_left_out",
            f"{capital(pulls)} left out of every split, as the persona was built from them: {left_out:,}.",
        )
    if job.plan.settings.chosen_task.has_decoys and not any(pull.decoys for pull in search.splits.dev):
        yield Stage.PREP.warning(
            "no_decoys",
            "Dev has no decoys, so the search cannot see false alarms. Give the dataset its diffs.",
        )


def _write(job: ImproveJob, first: Persona, best: str, splits: Splits) -> None:
    shaped = [as_source(PullId(pull.repo, pull.pr)) for pull in (*splits.train, *splits.dev)]
    fields = {"improved_from": job.persona.name, "source_prs": [*(first.source_prs or ()), *shaped]}
    text = format_persona(best, front_matter_of(job.persona) | fields)
    job.require_replaceable()
    write_text(job.folder.written(text), "")
    write_text(job.out, text)


def _tested(
    job: ImproveJob, pipeline: Pipeline, test: Prepared, fresh: str | None, finish: Finish
) -> list[RunRecord]:
    """Run the first persona and the new one on the test's PRs."""
    runs, records = [], []
    for name, persona in (("before", job.persona), ("after", job.out)):
        scrubbed = job.folder.personas / f"{name}.md"
        pipeline.prepare_instructions(
            InstructionsJob(outdir=job.folder.root, pulls=test.pulls, persona=persona, copy_to=scrubbed)
        )
        runs.append(job.plan_in(name, persona).on(test.replace(persona=scrubbed), fresh, job.folder))
    for run, result in pipeline.evaluate(runs):
        if isinstance(result, EvalkitError):
            raise IncompleteError(f"{job.out} is written, but its test stopped: {result}")
        finish(run.folder, result.record)
        records.append(result.record)
    return records


def _result(
    job: ImproveJob,
    search: Search,
    best: str,
    runs: Sequence[RunRecord],
    prepared: Prepared,
    notices: Sequence[Notice],
    spent: Spending,
) -> Improved:
    (before, after), first = runs, search.first
    compared = compare(before, after)
    old, new = (
        Tested(
            run=run.id,
            folder=job.folder.runs / name,
            credible=run.summary.credible,
            false_alarm_rate=run.summary.controls.false_alarm_rate,
            precision=run.summary.precision,
            bug_recall=run.summary.by_origin.bug.recall,
            comment_recall=run.summary.by_origin.comment.recall if "bug" in prepared.origins else None,
            twin_recall=run.summary.controls.twin_recall,
            dev_recall=recall(search.on_dev.get(text, ())),
            characters=len(text),
        )
        for name, run, text in (("before", before, first), ("after", after, best))
    )
    lines = (f"{text}\n".splitlines(keepends=True) for text in (first, best))
    reused = (after.summary.persona_versions or 0) > 1 + (best != first)
    tuned = Stage.RESULT.warning("tuned", _REUSED.format(nouns_of(prepared).pull.many))
    found = (*after.summary.notices, *notices, *prepared.notices, *([tuned] if reused else []))
    return Improved(
        out=job.out,
        task=compared.task,
        origins=prepared.origins,
        splits={
            name: tuple(Named(repo=pull.repo, pr=pull.pr) for pull in pulls)
            for name, pulls in search.splits._asdict().items()
        },
        changed=best != first,
        diff="".join(unified_diff(next(lines), next(lines), job.persona.name, job.out.name)),
        before=before.summary.recall,
        after=after.summary.recall,
        **compared.model_dump(include={"difference", "difference_ci", "verdict", "more_prs", "precision"}),
        old=old,
        new=new,
        budget=job.budget,
        budget_used=search.trials.budget.used,
        ended_by=search.ended_by,
        proposed=dict(search.proposed),
        on_dev=max(0, len(search.on_dev) - 1),
        failed_calls=sum(run.summary.failed_calls for run in runs),
        first_error=before.summary.first_error or after.summary.first_error,
        **dict(spent),
    ).adding(*(notice for notice in found if notice.level == "warning"))
