"""`persona improve` from end to end: split, search, write the persona, and test it once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from difflib import unified_diff
from pathlib import Path

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.logs import log, warn
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import Spending
from evalkit.persona.compare.comparison import compare
from evalkit.persona.improve.objective import recall
from evalkit.persona.improve.results import Improved, Named, Tested
from evalkit.persona.improve.search import Search
from evalkit.persona.improve.splits import Splits, split
from evalkit.persona.improve.trials import CallBudget, Trials
from evalkit.persona.improve.writer import Writer
from evalkit.persona.pipeline.batch import Batch, open_batch
from evalkit.persona.pipeline.plan import Evaluation
from evalkit.persona.records.jobs import PreparedPull, ReviewJob
from evalkit.persona.records.layout import BatchFolder, PersonaFolder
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
    "Other personas have been scored on these test PRs, so choosing by this result overfits. Add newer PRs."
)

Finish = Callable[[PersonaFolder, RunRecord], None]


class SearchFolder(BatchFolder):
    kind = "improve"

    @property
    def writer_cache(self) -> Path:
        return self.judge_cache.with_name(f"writer{CACHE_SUFFIX}")

    def written(self, text: str) -> Path:
        """A mark that this search wrote a file with that text, and so may replace it."""
        return self.personas / f"{text_digest(text)[:16]}.written"


@dataclass(frozen=True)
class ImproveJob:
    evaluation: Evaluation  # of the first persona, in the search's folder
    dataset: Path
    persona: Path
    out: Path
    writer: ModelSpec
    budget: int
    max_chars: int | None
    force: bool

    @property
    def folder(self) -> SearchFolder:
        return SearchFolder(self.evaluation.spec.outdir)

    def run_in(self, name: str, persona: Path) -> Evaluation:
        evaluation, outdir = self.evaluation, self.folder.runs / name
        spec = replace(evaluation.spec, persona=persona, outdir=outdir)
        return replace(evaluation, spec=spec, prep=evaluation.prep.replace(outdir=outdir))

    def require_replaceable(self) -> None:
        if self.out.exists() and not (self.force or self.folder.written(read_text(self.out)).exists()):
            raise EvalkitError(f"{self.out} exists already. Pass another --out, or --force to replace it.")


def improve(job: ImproveJob, fresh: str | None, finish: Finish) -> Improved:
    """The caller holds the folder. `finish` completes that of a run."""
    first, evaluation = read_persona(job.persona), job.evaluation
    own = replace(evaluation.spec, image=None, mount=(), probe=(), ray=None)
    settings = ModelSettings.of(own).replace(fresh=fresh)
    preparing = evaluation.prep.replace(persona=None)
    with open_batch(job.folder, preparing, evaluation.judge, fresh) as batch:
        with closing(Dataset(job.dataset)) as dataset:
            splits = split(batch.prepared.pulls, dataset.rows, first)
        used = (*splits.train, *splits.dev, *splits.test)
        left_out = len(batch.prepared.pulls) - len(used)
        batch.prepared = batch.prepared.replace(pulls=used)
        batch.hand_over(job.persona, None)
        log.info("Pull requests, by time: {} train, {} dev, {} test.".format(*map(len, splits)))
        assert isinstance(evaluation.review, ReviewJob)
        with (
            open_judge(job.writer, settings) as model,
            open_cache(job.folder.writer_cache) as cache,
            batch.reviewing(evaluation.review) as zone,
        ):
            trials = Trials(batch, job.run_in("search", job.persona), first, zone, CallBudget(job.budget))
            most_chars = job.max_chars or max(USUAL_CHARS, len(first.text) * 5 // 4)
            search = Search(trials, Writer(model, cache, settings, batch, most_chars), splits, first.text)
            warnings = warn(_doubts(job, search, first, left_out))
            batch.check_judge()
            trials.admit(first.text)
            best = search.run()
        _write(job, first, best, splits)
        runs = _tested(job, batch, splits.test, finish)
    return _result(
        job, search, best, runs, (*warnings, *batch.prepared.warnings), Spending.total(batch.spent)
    )


def _doubts(job: ImproveJob, search: Search, first: Persona, left_out: int) -> Iterator[str]:
    if job.budget < search.least_budget:
        yield (
            f"--budget {job.budget:,} is too small to try one candidate, which takes at least "
            f"{search.least_budget:,} calls on these PRs. The persona stays as it is."
        )
    if first.source_prs is None:
        yield f"{job.persona} has no source_prs, so it may have been built from the PRs of dev or the test."
    if left_out:
        yield f"PRs left out of every split, as the persona was built from them: {left_out:,}."
    if job.evaluation.spec.resolved_task == "hunk" and not any(pull.decoys for pull in search.splits.dev):
        yield "Dev has no decoys, so the search cannot see false alarms. Give the dataset its diffs."


def _write(job: ImproveJob, first: Persona, best: str, splits: Splits) -> None:
    shaped = [as_source(PullId(pull.repo, pull.pr)) for pull in (*splits.train, *splits.dev)]
    fields = {"improved_from": job.persona.name, "source_prs": [*(first.source_prs or ()), *shaped]}
    text = format_persona(best, front_matter_of(job.persona) | fields)
    job.require_replaceable()
    write_text(job.folder.written(text), "")
    write_text(job.out, text)


def _tested(job: ImproveJob, batch: Batch, pulls: Sequence[PreparedPull], finish: Finish) -> list[RunRecord]:
    members = []
    for name, persona in (("before", job.persona), ("after", job.out)):
        batch.hand_over(persona, scrubbed := job.folder.personas / f"{name}.md", pulls=pulls)
        members.append(batch.member(name, job.run_in(name, persona), scrubbed, pulls))
    runs = []
    for member, result in batch.evaluate(members):
        if isinstance(result, str):
            raise IncompleteError(f"{job.out} is written, but its test stopped: {result}")
        finish(member.evaluation.folder, result.record)
        runs.append(result.record)
    return runs


def _result(
    job: ImproveJob,
    search: Search,
    best: str,
    runs: Sequence[RunRecord],
    warnings: Sequence[str],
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
            dev_recall=recall(search.on_dev.get(text, ())),
            characters=len(text),
        )
        for name, run, text in (("before", before, first), ("after", after, best))
    )
    lines = (f"{text}\n".splitlines(keepends=True) for text in (first, best))
    reused = (after.summary.persona_versions or 0) > 1 + (best != first)
    return Improved(
        out=job.out,
        task=compared.task,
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
        warnings=tuple(dict.fromkeys((*after.summary.warnings, *warnings, *([_REUSED] if reused else [])))),
    )
