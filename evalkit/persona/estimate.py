"""What is left of a run, found by rehearsing it: finished calls answer, and understudies count the rest."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.errors import EvalkitError
from evalkit.models.model import Request
from evalkit.models.rehearsal import open_draft, understudy
from evalkit.models.roles import open_judge, open_subject
from evalkit.models.runner import Runner
from evalkit.persona.formats.calibration import Calibration
from evalkit.persona.formats.freezing import freeze
from evalkit.persona.formats.jobs import JudgeJob, PostingJob, Prepared, ReviewJob
from evalkit.persona.formats.layout import PersonaFolder, stem_of
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.judge.check import check_judge
from evalkit.persona.judge.model_judge import ModelJudge
from evalkit.persona.judge.summary import Terms
from evalkit.persona.judge.zone import admitted
from evalkit.persona.prep.posting import freeze_posted
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.zone import open_task
from evalkit.runs.estimate import Expected, total_cost
from evalkit.store import home
from evalkit.store.digests import text_digest
from evalkit.store.records import Record, read_json
from evalkit.store.shared_cache import SharedCache

# Guesses, in characters, for what does not exist yet.
_REVIEW, _FINDING, _VERDICT = 800, 300, 150
_COSTLIEST_VERDICT = '{"substantive": true, "match": false}'


class Estimate(Record):
    """What `--dry-run --json` prints. Calls are upper bounds, retries aside; tokens and dollars are rough."""

    dry_run: bool = True
    prs: int
    comments: int
    decoys: int
    review: Expected
    judge: Expected
    cost: float | None
    warnings: tuple[str, ...] = ()


def estimate(
    prepared: Prepared, folder: PersonaFolder, review: ReviewJob | PostingJob, judge: JudgeJob
) -> Estimate:
    with TemporaryDirectory() as name:
        scratch = PersonaFolder(Path(name))
        if isinstance(review, ReviewJob):
            reviewing, decoys = _review(review, folder, scratch)
        else:
            reviewing, decoys = Expected(), 0
            freeze_posted(review, scratch)
        judging = Expected() if judge.judge.model.kind == "overlap" else _judge(judge, folder, scratch)
    return Estimate(
        prs=len(prepared.pulls),
        comments=sum(pull.comments for pull in prepared.pulls),
        decoys=decoys,
        review=reviewing,
        judge=judging,
        cost=total_cost([reviewing, judging]),
    )


def _review(job: ReviewJob, folder: PersonaFolder, scratch: PersonaFolder) -> tuple[Expected, int]:
    """With the number of decoys. It leaves reviews in `scratch`, made up where a call remains."""
    moved = (one.model_copy(update={"reviews": scratch.reviews(stem_of(one.hunks))}) for one in job.pulls)
    task = open_task(job.model_copy(update={"pulls": tuple(moved)}))
    findings = job.budget.max_findings if job.budget else 0

    def made_up(request: Request) -> str:
        mark = text_digest(request.prompt)[:12]  # so that no two are judged as one
        bodies = [{"body": f"{mark} {turn} ".ljust(_FINDING, "x")} for turn in range(findings)]
        return json.dumps(bodies) if findings else f"{mark} ".ljust(_REVIEW, "x")

    model = understudy(job.model, open_subject, job.settings, has_history=folder.review_cache.exists())
    model.answer = made_up
    persona = read_persona(job.persona).text if job.persona else None
    with open_draft(folder.review_cache) as cache:
        runner = Runner(model, cache, fresh=job.settings.fresh)
        pulls = task.reviewed(Framing(job, persona, model.context_tokens), runner)
    for pull in pulls:
        freeze(pull, model.identity, budget=job.budget)
    expected = Expected.of(model, _FINDING * min(findings, 10) or _REVIEW, _written(runner))
    if job.model.gateway:
        expected = Expected.of_agent(model.identity, expected.calls, runner.meter)
    return expected, sum(len(pull.reviews.get("decoys", ())) for pull in pulls)


def _judge(job: JudgeJob, folder: PersonaFolder, scratch: PersonaFolder) -> Expected:
    choice = job.judge
    moved = (one.model_copy(update={"reviews": scratch.reviews(stem_of(one.truth))}) for one in job.pulls)
    _, judge_task = admitted(job.model_copy(update={"pulls": tuple(moved)}))
    model = understudy(choice.model, open_judge, choice.settings, has_history=folder.judge_cache.exists())
    model.answer = lambda _: _COSTLIEST_VERDICT
    measured_as = read_json(job.calibration, Calibration).fingerprint if job.calibration else None
    with open_draft(folder.judge_cache) as own, open_draft(home.shared_verdicts()) as shared:
        runner = Runner(model, own, fresh=choice.settings.fresh)
        judge = ModelJudge(choice, runner, SharedCache(shared, own, None), measured_as)
        if job.checks_judge:
            with suppress(EvalkitError):  # the understudy fails it
                check_judge(judge)
        judge_task(judge, Terms(job.controls, False, choice.review_chars))
    return Expected.of(model, _VERDICT, _written(runner))


def _written(runner: Runner) -> Iterator[int | None]:
    return (tokens.written for tokens in runner.meter.tokens.elements())
