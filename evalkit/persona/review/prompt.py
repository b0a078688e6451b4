"""What a reviewer is shown. The persona and the context come first, so that calls share a prefix."""

import json
from dataclasses import dataclass
from pathlib import Path
from string import Template

from evalkit.models.model import CHARS_PER_TOKEN, Request
from evalkit.models.template import read_template
from evalkit.persona.formats.diffs import marked_lines
from evalkit.persona.formats.jobs import ReviewJob
from evalkit.persona.formats.lines import BlindHunk
from evalkit.persona.review.context import Context, Fit

_ANSWER_TOKENS = 512  # kept free in a context of known size
_LEAST_HUNK_CHARS = 500
_HUNK_TRIMMED = "(The start of this hunk is left out.)\n"
# In the persona's place for the control, so that a reviewer cannot win a lift by noticing an empty one.
_NEUTRAL = Path(__file__).with_name("neutral.md").read_text(encoding="utf-8").strip()


def read_prompt(path: Path | None) -> Template:
    return read_template(
        path or Path(__file__).with_name("prompt.md"),
        needs=("persona", "context", "hunk"),
        may_use=("path", "line", "span", "pointer", "under_review", "review_chars"),
    )


@dataclass(frozen=True)
class Shown:
    request: Request
    context: Fit
    hunk_trimmed: bool


@dataclass(frozen=True)
class Prompter:
    job: ReviewJob
    template: Template
    persona: str | None
    context_tokens: int | None

    def show(
        self, hunk: BlindHunk, context: Context | None, *, with_persona: bool, most: int | None
    ) -> Shown:
        """`most` bounds the prompt's characters, after the model has refused a longer one.

        The persona and its control take the same room, so that both see the same code.
        """
        controlled = self.persona and self.job.controls == "full"
        longest = max(self.persona or "", _NEUTRAL if controlled else "", key=len)
        frame = len(self._text(hunk, "", " ", longest))
        bounds = [bound - frame for bound in (most, self._model_chars()) if bound is not None]
        code = hunk.diff_hunk
        if bounds and len(code) > (room := max(min(bounds), _LEAST_HUNK_CHARS)):
            code = _HUNK_TRIMMED + code[len(_HUNK_TRIMMED) - room :]
        budget = min([self.job.context_chars, *(bound - len(code) for bound in bounds)])
        around, fit = context.within(budget, hunk) if context else ("", "none")
        persona = self.persona if with_persona else _NEUTRAL
        files = {"hunk.json": json.dumps(hunk.model_dump(exclude={"id"}))}
        request = Request(
            self._text(hunk, code, around, persona),
            files=files | ({"persona.md": persona} if persona else {}),
            max_tokens=self.job.max_tokens,
            greedy=True,
            temperature=self.job.temperature,
        )
        return Shown(request, fit, code != hunk.diff_hunk)

    def _model_chars(self) -> int | None:
        if self.context_tokens is None:
            return None
        answer = min(self.job.max_tokens or _ANSWER_TOKENS, self.context_tokens // 2)
        return (self.context_tokens - answer) * CHARS_PER_TOKEN

    def _text(self, hunk: BlindHunk, code: str, around: str, persona: str | None) -> str:
        lines = marked_lines(hunk.diff_hunk, hunk.span) or "(none: review the file as a whole)"
        if hunk.span == 1:
            pointer = "Its last line is the one under review; the lines before it lead up to that line."
            under_review = f"The line under review: {lines}"
        else:
            pointer = (
                f"Its last {hunk.span} lines are the ones under review; the lines before them lead up to "
                "those."
            )
            under_review = f"The {hunk.span} lines under review:\n{lines}"
        return self.template.safe_substitute(
            persona=f"\nReview as this person would:\n\n<persona>\n{persona}\n</persona>\n"
            if persona
            else "",
            context=f"\nThe whole pull request, for context:\n\n<context>\n{around}</context>\n"
            if around
            else "",
            path=hunk.path,
            hunk=code,
            line=lines,
            span=hunk.span,
            pointer=pointer,
            under_review=under_review,
            review_chars=self.job.review_chars,
        )
