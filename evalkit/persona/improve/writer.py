"""The model that rewrites a persona. All that it is shown is the persona, and outcomes on train."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path

from evalkit.errors import IncompleteError
from evalkit.models.model import CHARS_PER_TOKEN, Model, ModelSettings, Reply, Request
from evalkit.models.output import without_thinking
from evalkit.models.prompts import read_template
from evalkit.models.runner import Failure, Runner
from evalkit.models.usage import Spending
from evalkit.persona.improve.objective import PullOutcome
from evalkit.persona.pipeline.pipeline import Pipeline
from evalkit.store.cache import Cache

_CASES_CHARS = 40_000
_CODE_LINES, _TEXT_CHARS = 8, 800
_FENCED = re.compile(r"^(`{3,}|~{3,})[\w-]*[ \t]*\n(.*)\n\1[ \t]*$", re.DOTALL | re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n(?:\w[\w ]*:.*\n(?:[ -].*\n)*?)+---\n")


def cases_of(outcomes: Sequence[PullOutcome]) -> list[str]:
    """Describe the misses and the needless remarks. They take turns, so that a short prompt has both."""
    missed = [
        _case(
            "Missed",
            score.path,
            score.diff_hunk,
            {
                "A later fix said" if score.bug else "The person said": score.body,
                "The model said": score.review,
            },
        )
        for outcome in outcomes
        for score in outcome.comments
        if score.status == "missed"
    ]
    needless = [
        _case("Needless", remark.path, remark.code, {"The model said": remark.review})
        for outcome in outcomes
        for remark in outcome.needless
    ]
    return [*dict.fromkeys(case for pair in zip_longest(missed, needless) for case in pair if case)]


def _case(kind: str, path: str | None, code: str | None, said: dict[str, str]) -> str:
    def lines() -> Iterator[str]:
        yield f"{kind}, in {path or 'no file'}:"
        if code:
            yield "\n".join(code.split("\n")[-_CODE_LINES:])[-_TEXT_CHARS:]
        yield from (f"{who}: {text.strip()[:_TEXT_CHARS] or '(nothing)'}" for who, text in said.items())

    return "\n".join(lines())


class Writer:
    """The model that rewrites personas. Its calls count against the cost limit of the pipeline."""

    def __init__(
        self, model: Model, cache: Cache, settings: ModelSettings, pipeline: Pipeline, most_chars: int
    ) -> None:
        self._model, self._cache, self._settings, self._pipeline = model, cache, settings, pipeline
        self.most_chars = most_chars
        self._template = read_template(
            Path(__file__).with_name("rewrite.md"), needs=("persona", "cases", "characters", "hint")
        )
        self._asked = Counter[str]()

    def rewrite(self, persona: str, cases: Sequence[str], hint: str) -> str | None:
        """Return a new persona, in one call. If the token limit cut it off, return None."""
        answer_tokens, room = self.most_chars // 2 + 200, _CASES_CHARS
        if context := self._model.context_tokens:
            answer_tokens = min(answer_tokens, context // 3)
            room = min(
                room,
                (context - answer_tokens) * CHARS_PER_TOKEN - len(self._template.template) - len(persona),
            )
        fitting = max(1, sum(total <= room for total in accumulate(len(case) + 2 for case in cases)))
        prompt = self._template.substitute(
            persona=persona, cases="\n\n".join(cases[:fitting]), characters=f"{self.most_chars:,}", hint=hint
        )
        self._asked[prompt] += 1  # the same question again is to get another answer
        runner = Runner.of(self._model, self._cache, self._settings.after(self._pipeline.paid))
        request = Request(
            prompt, max_tokens=answer_tokens, repeat=self._asked[prompt], seed=self._asked.total()
        )
        (reply,) = runner.run([request], 1, "Rewriting")
        self._pipeline.count(Spending.of(self._model.identity, runner.meter), runner.cost_limit.paid)
        if isinstance(reply, Failure):
            raise IncompleteError.of(1, f"writer: {reply.reason}", fresh=bool(self._settings.fresh))
        return None if reply.cut_off else persona_in(reply)


def persona_in(reply: Reply) -> str:
    """Return the persona in a writer's answer, without any front matter.

    A code fence is taken for the persona if it is announced, or is most of the text.
    """
    text = without_thinking(reply.text).replace("\0", "").replace("\r\n", "\n").strip()
    if fenced := _FENCED.search(text):
        before, after = text[: fenced.start()].strip(), text[fenced.end() :].strip()
        is_announced = before.endswith(":") and "\n" not in before and "persona" in before.lower()
        if is_announced or len(fenced[2]) > len(before) + len(after):
            text = fenced[2].strip()
    return _FRONT_MATTER.sub("", f"{text}\n").strip()
