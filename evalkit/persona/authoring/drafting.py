"""Drafting a persona: the model describes each batch of comments, and then merges the drafts into one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.logs import log
from evalkit.models.model import CHARS_PER_TOKEN, CallFailed, Reply, Request
from evalkit.models.output import without_thinking
from evalkit.models.prompts import read_template
from evalkit.models.runner import Failure, Runner
from evalkit.persona.sources.pulls import Comment

_ANSWER_TOKENS = 1200
_CODE_LINES, _CODE_CHARS, _COMMENT_CHARS = 6, 500, 1500
_SHORTEST = 100  # a text with fewer characters is not worth cutting again
_BETWEEN = "\n\n=====\n\n"


@dataclass(frozen=True)
class _Step:
    """One kind of call to the model: describing comments, or merging drafts."""

    runner: Runner
    label: str
    template: Template
    context_tokens: int
    fewest: int  # the fewest texts that are worth a call

    @property
    def answer_tokens(self) -> int:
        return min(_ANSWER_TOKENS, self.context_tokens // 6)

    @property
    def room(self) -> int:
        """The number of characters of comments or drafts that fit into one prompt."""
        return (self.context_tokens - self.answer_tokens) * CHARS_PER_TOKEN - len(self.template.template)

    def request(self, batch: Sequence[str]) -> Request:
        prompt = self.template.substitute(material=_BETWEEN.join(batch), words=self.answer_tokens // 2)
        return Request(prompt, max_tokens=self.answer_tokens, greedy=True)


def write_persona(runner: Runner, comments: Sequence[Comment], context_tokens: int) -> str:
    """Have the model write a persona's text from these comments."""
    describe = _Step(runner, "Reading comments", _prompt("describe.md"), context_tokens, 1)
    merge = _Step(runner, "Merging drafts", _prompt("merge.md"), context_tokens, 2)
    drafts = _answers(describe, _batches(describe, [_shown(comment) for comment in comments]))
    while len(drafts) > 1:
        drafts = _answers(merge, _batches(merge, drafts))
    return drafts[0]


def _prompt(name: str) -> Template:
    return read_template(Path(__file__).with_name("prompts") / name, needs=("material", "words"))


def _shown(comment: Comment) -> str:
    """Return a comment as the model sees it: its file, the end of its hunk, and its text."""
    code = "\n".join(comment.diff_hunk.splitlines()[-_CODE_LINES:])[-_CODE_CHARS:]
    body = "\n".join(comment.body.strip().splitlines())
    return f"File: {comment.path}\n{code}\nComment: {_clipped(body, _COMMENT_CHARS)}"


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 6]} [...]"


def _batches(step: _Step, texts: Sequence[str]) -> list[list[str]]:
    batches: list[list[str]] = []
    left = 0
    for whole in texts:
        text = _clipped(whole, step.room // step.fewest - len(_BETWEEN))
        size = len(text) + len(_BETWEEN)
        if size > left:
            batches.append([])
            left = step.room
        batches[-1].append(text)
        left -= size
    return batches


def _answers(step: _Step, batches: Sequence[list[str]]) -> list[str]:
    """Return a draft for each batch, or several for a batch that proved too long."""
    asked = [batch for batch in batches if len(batch) >= step.fewest]
    log.info(
        f"{step.label}: {sum(map(len, asked))} in {len(asked)} {'call' if len(asked) == 1 else 'calls'}."
    )
    results = step.runner.run(map(step.request, asked), len(asked), step.label, check=_text_of, attempts=2)
    if failed := [result for result in results if isinstance(result, Failure) and not result.too_long]:
        raise IncompleteError(
            f"{len(failed)} of {len(asked)} calls failed ({failed[0].reason}), so no persona was written. "
            "The same command again retries only those."
        )
    drafts = [batch[0] for batch in batches if len(batch) < step.fewest]
    smaller = []
    for batch, result in zip(asked, results, strict=True):
        if isinstance(result, Failure):
            smaller += _halved(step, batch, result)
        else:
            drafts.append(_text_of(result))
    return drafts + (_answers(step, smaller) if smaller else [])


def _halved(step: _Step, batch: list[str], failure: Failure) -> list[list[str]]:
    """Split a batch that was too long. If it has too few texts for that, shorten them."""
    if len(batch) > step.fewest:
        return [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    longest = max(map(len, batch))
    if longest <= _SHORTEST:
        raise EvalkitError(
            f"the model refuses even the shortest prompt ({failure.reason}). Use one with a larger context."
        )
    return [[_clipped(text, longest // 2) for text in batch]]


def _text_of(reply: Reply) -> str:
    """Return a reply's text, without the model's thinking or a code fence around the whole."""
    if reply.cut_off:
        raise CallFailed("the persona was cut off by the token limit. Raise it: --model-option max_tokens=N")
    text = without_thinking(reply.text).strip()
    if fenced := re.fullmatch(r"```(?:markdown|md)?\n(.*)\n```", text, re.DOTALL):
        text = fenced[1].strip()
    if not text:
        raise CallFailed("the model ended before it had written a persona")
    return text.replace("\0", "")
