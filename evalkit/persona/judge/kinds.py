"""The two kinds of judge: the built-in baseline, and a model or a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalkit.models.roles import open_judge, preflight
from evalkit.persona.formats.calibration import Calibration
from evalkit.persona.formats.jobs import JudgeChoice
from evalkit.persona.judge.model_judge import open_model_judge
from evalkit.persona.judge.overlap import Overlap
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.protocol import Judge


@contextmanager
def open_persona_judge(
    choice: JudgeChoice, cache: Path | None, calibration: Calibration | None = None
) -> Iterator[Judge]:
    """Without a `cache` of the run's own, every verdict is shared.

    Where a `calibration` measured the first release's prompts, those are used.
    """
    if choice.model.kind == "overlap":
        yield Overlap(choice.review_chars)
    else:
        with open_model_judge(choice, cache, calibration.fingerprint if calibration else None) as judge:
            yield judge


def preflight_judge(choice: JudgeChoice) -> None:
    """Meet a misspelt path or a missing key now. It makes no call."""
    if choice.model.kind != "overlap":
        read_prompts(choice)
        preflight(choice.model, open_judge, choice.settings)
