"""The judge's two prompts, with other people's text fenced as data."""

from dataclasses import dataclass
from pathlib import Path
from string import Template

from evalkit.errors import EvalkitError
from evalkit.models.prompts import read_template
from evalkit.persona.judge.protocol import JudgeInput
from evalkit.persona.judge.verdicts import fence
from evalkit.persona.records.diffs import marked_lines
from evalkit.persona.records.jobs import JudgeChoice
from evalkit.store.digests import digest

_BUNDLED = Path(__file__).with_name("templates")
_CODE_CHARS = 6000


@dataclass(frozen=True)
class Prompts:
    triage_template: Template
    match_template: Template
    review_chars: int

    def triage(self, comment: JudgeInput) -> str:
        return self.triage_template.safe_substitute(self._fenced(comment))

    def match(self, comment: JudgeInput, review: str) -> str:
        shown = fence("review", review[: self.review_chars])
        if lines := comment.review_offset:
            where = f"{abs(lines)} line{'s' * (abs(lines) > 1)} {'below' if lines > 0 else 'above'}"
            shown = f"The review was left {where} the comment. A model may miscount lines.\n{shown}"
        return self.match_template.safe_substitute(self._fenced(comment), review=shown)

    def fingerprint(self, model: str) -> str:
        return digest(model, self.triage_template.template, self.match_template.template, self.review_chars)

    def _fenced(self, comment: JudgeInput) -> dict[str, str]:
        code = comment.code or "(The code is not available.)"
        if len(code) > _CODE_CHARS:  # the end is what was commented on
            code = "(Earlier lines are left out.)\n" + code[-_CODE_CHARS:]
        code = fence("code", code)
        if comment.span > 1:
            lines = fence("lines", marked_lines(comment.code, comment.span))
            code += f"\n\nThe comment is on the last {comment.span} lines of that code:\n{lines}"
        return {"code": code, "comment": fence("comment", comment.body)}


def read_prompts(choice: JudgeChoice, *, first: bool = False) -> Prompts:
    """`first` takes the first release's in place of the bundled ones."""
    own = {path.name: path for path in choice.prompts.glob("*.md")} if choice.prompts else {}
    if choice.prompts and not own.keys() & {"triage.md", "match.md"}:
        raise EvalkitError(f"{choice.prompts} holds neither triage.md nor match.md. Start from {_BUNDLED}.")

    def read(task: str, *needs: str) -> Template:
        path = own.get(f"{task}.md", (_BUNDLED / "v1" if first else _BUNDLED) / f"{task}.md")
        return read_template(path, needs=needs, may_use=("code",), task=task)

    return Prompts(read("triage", "comment"), read("match", "comment", "review"), choice.review_chars)
