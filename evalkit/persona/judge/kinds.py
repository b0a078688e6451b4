"""The kinds of judge: the built-in baseline, a model or a command, and a panel of those."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evalkit.models.call_limits import CostLimit
from evalkit.models.roles import open_judge, preflight
from evalkit.persona.judge.model_judge import open_model_judge
from evalkit.persona.judge.overlap import Overlap
from evalkit.persona.judge.panel import Panel
from evalkit.persona.judge.prompts import read_prompts
from evalkit.persona.judge.protocol import Judge
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.jobs import JudgeChoice, JudgeJob


@contextmanager
def open_persona_judge(
    choice: JudgeChoice,
    cache: Path | None,
    calibration: Calibration | None = None,
    purse: CostLimit | None = None,
) -> Iterator[Judge]:
    """Without a `cache` of the run's own, every verdict is shared.

    Where a `calibration` measured the first release's prompts, those are used.
    """
    if choice.model.kind == "overlap":
        yield Overlap(choice.review_chars)
    else:
        with open_model_judge(
            choice, cache, calibration.fingerprint if calibration else None, purse
        ) as judge:
            yield judge


@contextmanager
def open_judges(job: JudgeJob, cache: Path | None, calibration: Calibration | None) -> Iterator[Judge]:
    """The job's one judge, or its panel."""
    with ExitStack() as stack:
        purse = CostLimit(job.judge.settings)
        opened = [
            stack.enter_context(open_persona_judge(one, cache, calibration, purse)) for one in job.choices
        ]
        yield Panel(dict(zip(job.panel, opened, strict=True))) if job.panel else opened[0]


def preflight_judge(choice: JudgeChoice) -> None:
    """Meet a misspelt path or a missing key now. It makes no call."""
    if choice.model.kind != "overlap":
        read_prompts(choice)
        preflight(choice.model, open_judge, choice.settings)
