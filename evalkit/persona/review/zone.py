"""Have the model review every hunk, then freeze the reviews."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalkit.models.model import CallFailed, Reply, Request
from evalkit.models.output import is_blank
from evalkit.models.roles import open_subject
from evalkit.models.runner import Failure, Runner
from evalkit.models.thinking import without_thinking
from evalkit.persona.formats.jobs import Reviewed, ReviewJob
from evalkit.persona.formats.layout import blind_files, review_outputs
from evalkit.persona.formats.lines import REVIEWER_ERROR, Review
from evalkit.persona.formats.persona_file import read_persona
from evalkit.persona.formats.silence import says_nothing
from evalkit.persona.review.context import Fit
from evalkit.persona.review.freeze import Answer, freeze
from evalkit.persona.review.plan import Call, Plan, plan
from evalkit.persona.review.prompt import Prompter, read_prompt
from evalkit.runs.usage import Spent
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import open_cache
from evalkit.store.digests import text_digest
from evalkit.store.paths import refuse_overwrite

_SHORTENINGS = 5


def run(job: ReviewJob) -> Reviewed:
    inputs = [path for files in job.pulls for path in blind_files(files.hunks).values()]
    written = [path for files in job.pulls for path in review_outputs(files.reviews)]
    nearby = _truth_nearby(job)
    truths = [path for folder in nearby if folder.name == "truth" for path in folder.glob("*.jsonl")]
    cache_path = job.pulls[0].reviews.parent / f"review{CACHE_SUFFIX}"
    refuse_overwrite(written, [*inputs, *truths, cache_path, job.persona, job.prompt])
    planned = plan(job)
    persona = read_persona(job.persona) if job.persona else None
    template = read_prompt(job.prompt)
    # A run protects whole folders, which saves naming thousands of files in them.
    folders = set(job.settings.sandbox.protected)
    settings = job.settings.guarding(
        path for path in (*inputs, *written, cache_path, *nearby) if path.parent not in folders
    )

    with (
        open_cache(cache_path) as cache,
        open_subject(job.model, settings) as model,
    ):
        prompter = Prompter(job, template, persona.text if persona else None, model.context_tokens)
        runner = Runner(model, cache, settings.jobs, settings.fresh)
        answers = _answers(planned, prompter, runner)
        identity = model.identity

    freeze(answers, planned, identity, persona, template)
    errors = [answer.review.error for answer in answers if answer.review.error]
    spent = Spent.of(identity, runner.meter)
    return Reviewed(
        hunks=sum(answer.call.role == "reviews" for answer in answers),
        calls=len(answers),
        failed=len(errors),
        first_error=errors[0] if errors else None,
        isolation=identity.isolation,
        sandbox=identity.sandbox,
        model=identity,
        prompt_sha256=text_digest(template.template),
        persona_sha256=text_digest(persona.text) if persona else None,
        calls_made=spent.calls.made,
        calls_reused=spent.calls.reused,
        cost=spent.cost,
    )


def _truth_nearby(job: ReviewJob) -> set[Path]:
    """This zone is not told where the truth is, so it guards the places where the layout puts it."""
    roots = {path.absolute().parent.parent for files in job.pulls for path in (files.hunks, files.reviews)}
    return {root / name for root in roots for name in ("truth", "scores")}


@dataclass(frozen=True)
class _Sent:
    characters: int
    context: Fit
    hunk_trimmed: bool


def _answers(planned: Plan, prompter: Prompter, runner: Runner) -> list[Answer]:
    """A prompt that the model finds too long is shortened by a third and sent again."""
    sent: dict[Call, _Sent] = {}
    results: dict[Call, Reply | Failure] = {}

    def requests(calls: list[Call]) -> Iterator[Request]:
        for call, context in planned.with_context(calls):
            most = sent[call].characters * 2 // 3 if call in sent else None
            shown = prompter.show(call.hunk, context, with_persona=call.role != "no_persona", most=most)
            sent[call] = _Sent(len(shown.request.prompt), shown.context, shown.hunk_trimmed)
            yield shown.request

    pending = planned.calls
    for _ in range(1 + _SHORTENINGS):
        replies = runner.run(requests(pending), len(pending), "Reviewing", check=_require_review)
        results.update(zip(pending, replies, strict=True))
        pending = [
            call for call in pending if isinstance(result := results[call], Failure) and result.too_long
        ]
        if not pending:
            break
    return [_answer(call, sent[call], results[call], prompter.job.clean) for call in planned.calls]


def _require_review(reply: Reply) -> None:
    text = without_thinking(reply.text).strip()
    if is_blank(text):
        raise CallFailed("the model only thought, and gave no review. Raise --max-tokens")
    if text == REVIEWER_ERROR:
        raise CallFailed(f"the model printed {REVIEWER_ERROR}")


def _answer(call: Call, sent: _Sent, result: Reply | Failure, clean: Sequence[str]) -> Answer:
    reply = result if isinstance(result, Reply) else None
    text = without_thinking(reply.text).strip() if reply else REVIEWER_ERROR
    review = Review(
        id=call.hunk.id,
        review=text,
        version=1,
        path=call.hunk.path,
        diff_hunk=call.hunk.diff_hunk,
        span=call.hunk.span,
        declared_clean=bool(reply and clean) and says_nothing(text, clean),
        error=result.reason if isinstance(result, Failure) else None,
        cut_off=bool(reply and reply.cut_off),
        context=sent.context,
        hunk_trimmed=sent.hunk_trimmed,
    )
    return Answer(call, review, reply)
