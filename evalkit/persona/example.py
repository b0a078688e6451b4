"""The bundled example's reviewer and personas. Its prepared PRs are in blind/example and truth/example."""

import shlex
from pathlib import Path

from evalkit.bundled import ROOT
from evalkit.models.spec import ModelSpec
from evalkit.persona.settings import TaskName

BASELINE_NOTE = (
    "The reviewer is the example's, a baseline that follows fixed rules. It is not a language model."
)

DATASET = ROOT / "truth" / "example" / "dataset.jsonl"  # the same PRs, for the whole-PR task
REVIEWER = "example-reviewer"

JOBS = 4  # --jobs starts at 1 because a model may fill the memory, and this reviewer will not

SCRIPT = ROOT / "sandbox" / "example_reviewer.py"
_PULL_REVIEWER = ROOT / "sandbox" / "example_pull_reviewer.py"


def persona(name: str) -> Path:
    return _short(ROOT / "personas" / f"{name}.md")


def reviewer(task: TaskName, *, own_image: bool) -> ModelSpec:
    # The system's Python starts several times faster than a version manager's shim, and our image has it too.
    python = "/usr/bin/python3" if Path("/usr/bin/python3").exists() and not own_image else "python3"
    scripts = (_PULL_REVIEWER, SCRIPT) if task == "pr" else (SCRIPT,)
    return ModelSpec(
        kind="command", target=shlex.join([python, "-IS", *(str(_short(one)) for one in scripts)])
    )


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
