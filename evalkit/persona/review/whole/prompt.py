"""What the reviewer of a whole diff is shown."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template

from pydantic import JsonValue

from evalkit.models.model import Request
from evalkit.models.template import read_template
from evalkit.persona.formats.findings import Budget
from evalkit.persona.formats.jobs import ReviewJob
from evalkit.persona.formats.lines import FilePatch
from evalkit.persona.review.framing import Framing, persona_section, repository_sentence, shared_start
from evalkit.persona.review.whole.parts import as_text

_ANSWER_TOKENS = 1024  # kept free in a context of known size
_PART = "\nThe pull request is too large to show at once. This is one part; the others are reviewed apart.\n"


def read_prompt(path: Path | None) -> Template:
    return read_template(
        path or Path(__file__).with_name("prompt.md"),
        needs=("persona", "diff"),
        may_use=("part", "max_findings", "review_chars", "repository"),
    )


def _schema(most: int) -> dict[str, JsonValue]:
    def record(**fields: JsonValue) -> dict[str, JsonValue]:
        return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}

    finding = record(
        path={"type": "string", "maxLength": 300},
        line={"type": "integer"},
        body={"type": "string", "maxLength": 600},
    )
    return record(findings={"type": "array", "items": finding, "maxItems": most})


@dataclass(frozen=True)
class Prompter:
    job: ReviewJob
    budget: Budget
    template: Template
    framing: Framing

    @property
    def room(self) -> int | None:
        """For a diff's characters in one call, where there is a limit."""
        model = self.framing.model_chars(_ANSWER_TOKENS)
        frame = len(self._text("", self.framing.longest_persona, _PART))
        bounds = self.job.context_chars, None if model is None else model - frame
        return min((bound for bound in bounds if bound is not None), default=None)

    def request(
        self, files: Sequence[FilePatch], *, with_persona: bool, is_part: bool, tree: str | None
    ) -> Request:
        persona, is_command = self.framing.persona_for(with_persona), self.job.model.is_command
        pull = json.dumps({"files": [file.model_dump() for file in files]})
        prompt = self._text(as_text(files), persona, _PART if is_part else "", tree)
        return Request(
            prompt,
            shared=shared_start(prompt, self._text("\0", persona, "\0")) if persona else 0,
            firm=self.job.max_tokens is not None,
            files={"pull.json": pull} | ({"persona.md": persona} if persona else {}),
            max_tokens=self.job.max_tokens,
            schema=None if is_command else _schema(self.budget.max_findings),
            greedy=True,
            tree=tree,
            temperature=self.job.temperature,
            as_linter=True if is_command else None,
        )

    def _text(self, diff: str, persona: str | None, part: str, tree: str | None = None) -> str:
        return self.template.safe_substitute(
            persona=persona_section(persona),
            repository=repository_sentence(tree),
            diff=diff,
            part=part,
            max_findings=self.budget.max_findings,
            review_chars=self.job.review_chars,
        )
