"""What a run will cost, worked out from its blind files without calling a model."""

from evalkit.persona.formats.jobs import JudgeJob, PostingJob, Prepared, ReviewJob
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.formats.sampling import control_sample
from evalkit.persona.judge import floor
from evalkit.persona.judge.check import known_pairs
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.protocol import Remark
from evalkit.persona.review.framing import Framing, roles
from evalkit.persona.review.hunks.task import HunkTask
from evalkit.persona.review.zone import open_task
from evalkit.runs.estimate import Expected
from evalkit.store.records import Record

# Guesses, in characters, for what does not exist yet or is in another zone.
_COMMENT, _REVIEW, _VERDICT, _HUNK, _FINDING = 300, 800, 150, 1000, 300


class Estimate(Record):
    """What `--dry-run --json` prints. Calls are upper bounds, retries aside; tokens are rough."""

    dry_run: bool = True
    prs: int
    comments: int
    decoys: int
    review: Expected
    judge: Expected
    warnings: tuple[str, ...] = ()


def estimate(prepared: Prepared, review: ReviewJob | PostingJob, judge: JudgeJob) -> Estimate:
    shown: list[int] = []
    decoys, plain = 0, False
    if isinstance(review, ReviewJob):
        task, plain = open_task(review), "no_persona" in roles(review)
        persona = read_persona(review.persona).text if review.persona else None
        window = review.settings.context_tokens if review.model.kind in ("llama", "ollama") else None
        shown = [len(request.prompt) for request in task.requests(Framing(review, persona, window))]
    comments = sum(pull.comments for pull in prepared.pulls)
    hunks = ["+" * _HUNK] * comments
    if isinstance(review, ReviewJob) and isinstance(task, HunkTask):
        hunks = [call.hunk.diff_hunk for call in task.planned.calls if call.role == "reviews"]
        decoys = sum(call.role == "decoys" for call in task.planned.calls)
    tries = review.budget.max_findings if review.budget else 1
    return Estimate(
        prs=len(prepared.pulls),
        comments=comments,
        decoys=decoys,
        review=_expected(shown, _FINDING * min(tries, 10) if review.budget else _REVIEW),
        judge=_expected(_judge_prompts(judge, hunks, tries, plain=plain), _VERDICT),
    )


def _judge_prompts(job: JudgeJob, hunks: list[str], tries: int, *, plain: bool) -> list[int]:
    """A comment may meet up to `tries` findings."""
    if job.judge.model.kind == "overlap":
        return []
    prompts = read_prompts(job.judge)
    check = [pair.code for pair in known_pairs()] if job.checks_judge else []
    floors = [] if job.controls == "none" else hunks[: floor.SAMPLE] * len(floor.REVIEWERS)
    own = [*hunks, *(hunks if plain else ()), *control_sample(hunks, str, job.controls)]

    def match(codes: list[str]) -> list[int]:
        return [len(prompts.match(Remark(code, ""), "")) + _COMMENT + _REVIEW for code in codes]

    triage = [len(prompts.triage(Remark(code, ""))) + _COMMENT for code in hunks]
    return [*triage, *match([*check, *floors]), *match(own) * tries]


def _expected(prompts: list[int], answer: int) -> Expected:
    return Expected.of(len(prompts), sum(prompts), answer)
