"""What to call two compared runs: by what differs between them."""

import re

from evalkit.persona.analysis.compare import Comparison, Side
from evalkit.persona.assignments import REVIEWERS

_LONGEST = 60
_OF_THE_MODEL = {*REVIEWERS, "gateway", "posted_by", "findings"}
_FOLDERS = re.compile(r"(?:^|(?<=\s)|(?<=llama:))(?:~|\.{0,2})/(?:[^\s/]+/)*(?=[^\s/])")


def names_of(comparison: Comparison) -> tuple[str, str]:
    """Their personas, their models or both, and their ids where those do not tell them apart."""
    a, b, changed = comparison.a, comparison.b, comparison.changed
    by_persona = "persona" in changed or a.persona != b.persona
    by_model = bool(_OF_THE_MODEL.intersection(changed)) or a.model != b.model
    if not (by_persona or by_model):
        return f"run {a.run}", f"run {b.run}"
    first, second = (_name(side, by_persona=by_persona, by_model=by_model) for side in (a, b))
    return (first, second) if first != second else (f"{first} (run {a.run})", f"{second} (run {b.run})")


def short_name(model: str) -> str:
    """A command or a model's file, without its folders."""
    name = _FOLDERS.sub("", " ".join(model.split()))
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"


def _name(side: Side, *, by_persona: bool, by_model: bool) -> str:
    if not by_model:
        return side.persona or "the model alone"
    model = short_name(side.model or "an unknown model")
    return f"{side.persona} on {model}" if by_persona and side.persona else model
