"""A study beside as many separate runs, and beside one of ten times its cells. Linux only.

20 made-up PRs of 3 comments, an instant reviewer in the real sandbox, and `overlap`. Each has a new cache.

    PYTHONPATH=. python benchmarks/study_growth.py
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.persona_growth import measured, words
from tests.support.studies import flawed_pull, reviewer, write_study

EVALKIT = [sys.executable, "-m", "evalkit"]
MODELS = {f"model{n}": {"cmd": reviewer(f"bug{n}")} for n in range(3)}


def laid_out(scratch: Path, cells: int) -> Path:
    """Each model also runs alone."""
    personas = {f"persona{n}": f"Look for bug{n % 3}. {words(200)}" for n in range(cells // len(MODELS) - 1)}
    pulls = [flawed_pull(number, range(3)) for number in range(1, 21)]
    return write_study(Path(mkdtemp(dir=scratch)), personas, MODELS, {"words": "overlap"}, pulls).parent


def separately(folder: Path) -> float:
    env, began = os.environ | {"EVALKIT_CACHE": str(folder / "cache")}, time.perf_counter()
    for model in MODELS.values():
        for persona in ([], *(["--persona", path.name] for path in folder.glob("persona*.md"))):
            flags = (
                "--dataset",
                "team.jsonl",
                "--review-cmd",
                model["cmd"],
                "--judge-model",
                "overlap",
                *persona,
            )
            argv = [*EVALKIT, "persona-eval", *flags, "--outdir", mkdtemp(dir=folder)]
            subprocess.run(argv, cwd=folder, env=env, capture_output=True, check=True)
    return time.perf_counter() - began


def main(scratch: Path) -> None:
    apart = separately(laid_out(scratch, 12))
    (few, _), (many, megabytes) = (measured(["study", "STUDY.toml"], laid_out(scratch, n)) for n in (12, 120))
    print(f"12 cells: {few:.1f} s, {few / apart:.2f}x the {apart:.1f} s of 12 runs (target: at most 0.7x)")
    print(f"120 cells: {many:.0f} s, {many / few:.1f}x (target: 12x), in {megabytes:.0f} MB (target: 300)")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
