"""What a reviewer is shown. The persona and the context come first, so that calls share a prefix."""

import json
from dataclasses import dataclass
from pathlib import Path
from string import Template

from evalkit.models.model import Request
from evalkit.models.template import read_template
from evalkit.persona.formats.diffs import marked_lines
from evalkit.persona.formats.jobs import ReviewJob
from evalkit.persona.formats.lines import BlindHunk
from evalkit.persona.review.framing import Framing, persona_section, repository_sentence, shared_start
from evalkit.persona.review.hunks.context import Context, Fit

_ANSWER_TOKENS = 512  # kept free in a context of known size
_LEAST_HUNK_CHARS = 500
_HUNK_TRIMMED = "(The start of this hunk is left out.)\n"
_ANOTHER = BlindHunk(id=0, path="\0", diff_hunk="\0", span=2)


def read_prompt(path: Path | None) -> Template:
    return read_template(
        path or Path(__file__).with_name("prompt.md"),
        needs=("persona", "context", "hunk"),
        may_use=("path", "line", "span", "pointer", "under_review", "review_chars", "repository"),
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
    framing: Framing

    def show(
        self,
        hunk: BlindHunk,
        context: Context | None,
        *,
        with_persona: bool,
        most: int | None,
        tree: str | None = None,
    ) -> Shown:
        """`most` bounds the prompt's characters, after the model has refused a longer one."""
        frame = len(self._text(hunk, "", " ", self.framing.longest_persona))
        bounds = [
            bound - frame for bound in (most, self.framing.model_chars(_ANSWER_TOKENS)) if bound is not None
        ]
        code = hunk.diff_hunk
        if bounds and len(code) > (room := max(min(bounds), _LEAST_HUNK_CHARS)):
            code = _HUNK_TRIMMED + code[len(_HUNK_TRIMMED) - room :]
        budget = min([self.job.context_chars or 0, *(bound - len(code) for bound in bounds)])
        around, fit = context.within(budget, hunk) if context else ("", "none")
        persona = self.framing.persona_for(with_persona)
        files = {"hunk.json": json.dumps(hunk.model_dump(exclude={"id"}))}
        prompt = self._text(hunk, code, around, persona, tree)
        # A trimmed context differs for each hunk, and a cache that is never read costs more than none.
        told = self.job.model.kind == "anthropic" and (persona or fit == "whole")
        other = self._text(_ANOTHER, "\0", around if fit == "whole" else "\0", persona) if told else ""
        request = Request(
            prompt,
            shared=shared_start(prompt, other),
            firm=self.job.max_tokens is not None,
            files=files | ({"persona.md": persona} if persona else {}),
            max_tokens=self.job.max_tokens,
            greedy=True,
            tree=tree,
            temperature=self.job.temperature,
        )
        return Shown(request, fit, code != hunk.diff_hunk)

    def _text(
        self, hunk: BlindHunk, code: str, around: str, persona: str | None, tree: str | None = None
    ) -> str:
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
            persona=persona_section(persona),
            context=f"\nThe whole pull request, for context:\n\n<context>\n{around}</context>\n"
            if around
            else "",
            repository=repository_sentence(tree),
            path=hunk.path,
            hunk=code,
            line=lines,
            span=hunk.span,
            pointer=pointer,
            under_review=under_review,
            review_chars=self.job.review_chars,
        )
