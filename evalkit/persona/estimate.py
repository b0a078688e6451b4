"""What a run will cost, worked out from its blind files without calling a model."""

from evalkit.persona.formats.jobs import JudgeJob, ReviewJob
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.formats.sampling import control_sample
from evalkit.persona.judge import floor
from evalkit.persona.judge.check import known_pairs
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.protocol import Remark
from evalkit.persona.review.plan import plan
from evalkit.persona.review.prompt import Prompter, read_prompt
from evalkit.runs.estimate import Expected
from evalkit.store.records import Record

# Guesses, in characters, for what does not exist yet or is in another zone.
_COMMENT, _REVIEW, _VERDICT = 300, 800, 150


class Estimate(Record):
    """What `--dry-run --json` prints. Calls are upper bounds, retries aside; tokens are rough."""

    dry_run: bool = True
    prs: int
    comments: int
    decoys: int
    review: Expected
    judge: Expected
    warnings: tuple[str, ...] = ()


def estimate(review: ReviewJob, judge: JudgeJob) -> Estimate:
    planned = plan(review)
    persona = read_persona(review.persona).text if review.persona else None
    window = review.settings.context_tokens if review.model.kind in ("llama", "ollama") else None
    prompter = Prompter(review, read_prompt(review.prompt), persona, window)
    shown = [
        len(
            prompter.show(
                call.hunk, context, with_persona=call.role != "no_persona", most=None
            ).request.prompt
        )
        for call, context in planned.with_context(planned.calls)
    ]
    code = {
        role: [call.hunk.diff_hunk for call in planned.calls if call.role == role]
        for role in ("reviews", "decoys", "no_persona")
    }
    return Estimate(
        prs=len(review.pulls),
        comments=len(code["reviews"]),
        decoys=len(code["decoys"]),
        review=_expected(shown, _REVIEW),
        judge=_expected(_judge_prompts(judge, code["reviews"], code["no_persona"]), _VERDICT),
    )


def _judge_prompts(job: JudgeJob, hunks: list[str], no_persona: list[str]) -> list[int]:
    if job.judge.model.kind == "overlap":
        return []
    prompts = read_prompts(job.judge)
    check = [pair.code for pair in known_pairs()] if job.checks_judge else []
    floors = [] if job.controls == "none" else hunks[: floor.SAMPLE] * len(floor.REVIEWERS)
    matched = [*check, *hunks, *no_persona, *control_sample(hunks, str, job.controls), *floors]
    return [
        *(len(prompts.triage(Remark(code, ""))) + _COMMENT for code in hunks),
        *(len(prompts.match(Remark(code, ""), "")) + _COMMENT + _REVIEW for code in matched),
    ]


def _expected(prompts: list[int], answer: int) -> Expected:
    return Expected.of(len(prompts), sum(prompts), answer)
