"""What is left of a run, found by rehearsing it: finished calls answer, and understudies count the rest."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.errors import EvalkitError
from evalkit.models.dry_run import (
    CountingModel,
    ExpectedCalls,
    counting_model,
    open_read_only_cache,
    total_cost,
)
from evalkit.models.model import Request
from evalkit.models.roles import open_judge, open_subject
from evalkit.models.runner import Runner
from evalkit.persona.judge.check import check_judge
from evalkit.persona.judge.model_judge import ModelJudge
from evalkit.persona.judge.scoring import Terms
from evalkit.persona.judge.zone import admitted
from evalkit.persona.prep.posting import freeze_posted
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.frozen_reviews import freeze
from evalkit.persona.records.jobs import JudgeChoice, JudgeJob, PostingJob, Prepared, ReviewJob
from evalkit.persona.records.layout import PersonaFolder, stem_of
from evalkit.persona.records.persona_file import read_persona
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.zone import open_task
from evalkit.store import home
from evalkit.store.cache import Cache, SharedCache
from evalkit.store.digests import digest
from evalkit.store.records import Record, read_json

# Guesses, in characters, for what does not exist yet.
_REVIEW, _FINDING, _VERDICT = 800, 300, 150
_COSTLIEST_VERDICT = '{"substantive": true, "match": false}'


class Estimate(Record):
    """What `--dry-run --json` prints. Calls are upper bounds, retries aside; tokens and dollars are rough."""

    dry_run: bool = True
    prs: int
    comments: int
    decoys: int
    review: ExpectedCalls
    judge: ExpectedCalls
    cost: float | None
    warnings: tuple[str, ...] = ()


class Rehearsal(Record):
    """The runs have one judge, and keep their finished calls in `outdir`."""

    prepared: Prepared
    outdir: Path
    runs: tuple[tuple[ReviewJob | PostingJob, JudgeJob], ...]


def estimate(job: Rehearsal) -> Estimate:
    prepared, folder, runs = job.prepared, PersonaFolder(job.outdir), job.runs
    reviewing, decoys = list[ExpectedCalls](), 0
    with ExitStack() as stack:
        reviews, own, shared = (
            stack.enter_context(open_read_only_cache(path))
            for path in (folder.review_cache, folder.judge_cache, home.shared_verdicts())
        )
        paid = [choice for choice in runs[0][1].choices if choice.model.kind != "overlap"]
        judges = [_Judging(runs[0][1], choice, folder, own, shared) for choice in paid]
        reviewer = None
        for review, judge in runs:
            with TemporaryDirectory() as name:
                scratch = PersonaFolder(Path(name))
                if isinstance(review, ReviewJob):
                    if not (reviewer and reviewer[0] == review.opening):
                        has_history = folder.review_cache.exists()
                        found = counting_model(
                            review.model, open_subject, review.settings, has_history=has_history
                        )
                        reviewer = review.opening, found
                    expected, decoys = _review(
                        review, replace(reviewer[1], prompts=Counter()), reviews, scratch
                    )
                    reviewing.append(expected)
                else:
                    freeze_posted(review, scratch)
                for one in judges:
                    one.rehearse(judge, scratch)
    review_total, judge_total = (
        ExpectedCalls.total(reviewing),
        ExpectedCalls.total([one.expected for one in judges]),
    )
    return Estimate(
        prs=len(prepared.pulls),
        comments=sum(pull.comments for pull in prepared.pulls),
        decoys=decoys,
        review=review_total,
        judge=judge_total,
        cost=total_cost([review_total, judge_total]),
    )


def _review(
    job: ReviewJob, model: CountingModel, cache: Cache, scratch: PersonaFolder
) -> tuple[ExpectedCalls, int]:
    """With the number of decoys. It leaves reviews in `scratch`, made up where a call remains."""
    moved = (one.replace(reviews=scratch.reviews(stem_of(one.hunks))) for one in job.pulls)
    task = open_task(job.replace(pulls=tuple(moved)))
    findings = job.budget.max_findings if job.budget else 0

    def made_up(request: Request) -> str:
        # So that no two are judged as one.
        mark = digest(request.prompt, request.repeat, model.identity.fingerprint)[:12]
        bodies = [{"body": f"{mark} {turn} ".ljust(_FINDING, "x")} for turn in range(findings)]
        return json.dumps(bodies) if findings else f"{mark} ".ljust(_REVIEW, "x")

    model.answer = made_up
    persona = read_persona(job.persona).text if job.persona else None
    runner = Runner(model, cache, fresh=job.settings.fresh, repeat=job.settings.repeat)
    pulls = task.reviewed(Framing(job, persona, model.context_tokens), runner)
    for pull in pulls:
        freeze(pull, model.identity, budget=job.budget)
    expected = ExpectedCalls.of(model, _FINDING * min(findings, 10) or _REVIEW, _written(runner))
    if job.model.gateway:
        expected = ExpectedCalls.of_agent(model.identity, expected.calls, runner.meter)
    return expected, sum(len(pull.reviews.get("decoys", ())) for pull in pulls)


class _Judging:
    def __init__(
        self, job: JudgeJob, choice: JudgeChoice, folder: PersonaFolder, own: Cache, shared: Cache
    ) -> None:
        self._model = counting_model(
            choice.model, open_judge, choice.settings, has_history=folder.judge_cache.exists()
        )
        self._model.answer = lambda _: _COSTLIEST_VERDICT
        measured_as = read_json(job.calibration, Calibration).fingerprint if job.calibration else None
        self._runner = Runner(self._model, own, fresh=choice.settings.fresh)
        self._judge = ModelJudge(choice, self._runner, SharedCache(shared, own, None), measured_as)
        if job.checks(choice):
            with suppress(EvalkitError):  # the understudy fails it
                check_judge(self._judge)

    def rehearse(self, job: JudgeJob, scratch: PersonaFolder) -> None:
        moved = (one.replace(reviews=scratch.reviews(stem_of(one.truth))) for one in job.pulls)
        _, judge_task = admitted(job.replace(pulls=tuple(moved)))
        judge_task(self._judge, Terms(job.controls, False, job.judge.review_chars))

    @property
    def expected(self) -> ExpectedCalls:
        return ExpectedCalls.of(self._model, _VERDICT, _written(self._runner))


def _written(runner: Runner) -> Iterator[int | None]:
    return (tokens.written for tokens in runner.meter.tokens.elements())
