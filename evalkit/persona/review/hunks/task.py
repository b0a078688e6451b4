"""Have the model review every hunk and decoy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalkit.models.exchange import Exchange
from evalkit.models.model import CallFailed, Reply, Request
from evalkit.models.output import is_blank
from evalkit.models.runner import Failure, Runner
from evalkit.models.thinking import without_thinking
from evalkit.persona.formats.exchanges import FrozenExchange
from evalkit.persona.formats.freezing import Frozen
from evalkit.persona.formats.jobs import ReviewFiles, ReviewJob
from evalkit.persona.formats.lines import REVIEWER_ERROR, Review
from evalkit.persona.formats.silence import says_nothing
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.hunks.context import Fit
from evalkit.persona.review.hunks.plan import Call, Plan, plan
from evalkit.persona.review.hunks.prompt import Prompter, read_prompt

_SHORTENINGS = 5


@dataclass(frozen=True)
class Answer:
    call: Call
    review: Review
    reply: Reply | None
    exchange: Exchange | None


class HunkTask:
    def __init__(self, job: ReviewJob) -> None:
        self._job, self.planned, self.template = job, plan(job), read_prompt(job.prompt)

    def reviewed(self, framing: Framing, runner: Runner) -> list[Frozen]:
        answers = _answers(self.planned, Prompter(self._job, self.template, framing), runner)
        by_pull: dict[ReviewFiles, list[Answer]] = {files: [] for files in self._job.pulls}
        for answer in sorted(answers, key=lambda answer: answer.review.id):
            by_pull[answer.call.files].append(answer)
        return [self._frozen(files, answers) for files, answers in by_pull.items()]

    def _frozen(self, files: ReviewFiles, answers: Sequence[Answer]) -> Frozen:
        reviews: dict[str, list[Review]] = {"reviews": []}
        for answer in answers:
            reviews.setdefault(answer.call.role, []).append(answer.review)
        replies, planned = [one.reply for one in answers if one.reply], self.planned
        exchanges = [
            FrozenExchange(role=one.call.role, id=one.review.id, exchange=one.exchange)
            for one in answers
            if one.exchange
        ]
        return Frozen(files, planned.digests[files], reviews, replies, planned.trees.get(files), exchanges)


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
            shown = prompter.show(
                call.hunk, context, with_persona=call.role != "no_persona", most=most, tree=call.tree
            )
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
    return Answer(call, review, reply, result.exchange)
