"""`evalkit review-diff` on a change of 500 lines, beside `evalkit --help` and one sandboxed call.

    PYTHONPATH=. python benchmarks/review_diff.py

The clone has 200 files, and the change adds 50 lines to each of 10, of which half are committed. The reviewer
is a sandboxed command that answers at once, named by --like, and --fresh makes its call each time. A
sandboxed call is timed as in sandbox_call.py. The third figure is a floor: a process that only loads the
command line and the review zone, and does no work.
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.sandbox_call import ours as sandboxed_call
from evalkit.bundled import PACKAGE
from tests.support.datasets import write_dataset
from tests.support.whole import pull
from tests.support.work_trees import on_a_branch

ROUNDS = 15
EVALKIT = str(Path(sys.executable).with_name("evalkit"))
REVIEWER = "cat >/dev/null; echo 'src/part0.py:110: This total is never rounded.'"
FLOOR = "import gc; gc.disable(); import evalkit.cli.main, evalkit.persona.review.zone; gc.freeze()"


def lines(count: int) -> str:
    return "".join(f"total_{number} = price_{number} * quantity  # in cents\n" for number in range(count))


def changed_clone(folder: Path) -> Path:
    tree = on_a_branch(folder, {f"src/part{number}.py": lines(100) for number in range(200)})
    tree.commit({f"src/part{number}.py": lines(150) for number in range(5)})
    return tree.write({f"src/part{number}.py": lines(150) for number in range(5, 10)}).path


def seconds(*argv: object, expect: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run(list(map(str, argv)), capture_output=True)
    assert done.returncode == expect, done.stderr
    return time.perf_counter() - start


if __name__ == "__main__":
    compileall.compile_dir(PACKAGE, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EVALKIT_CACHE"] = str(folder / "cache")
        flags = (
            "--task",
            "pr",
            "--review-cmd",
            REVIEWER,
            "--judge-model",
            "overlap",
            "--outdir",
            folder / "run",
        )
        seconds(EVALKIT, "persona-eval", "--dataset", write_dataset(folder, pull()), *flags)
        review = (
            "review-diff",
            changed_clone(folder),
            "--like",
            folder / "run",
            "--fresh",
            "--fail-on-findings",
        )
        rounds = [
            (
                seconds(EVALKIT, *review, expect=3),
                seconds(EVALKIT, "--help"),
                seconds(sys.executable, "-c", FLOOR),
            )
            for _ in range(ROUNDS)
        ]
        call = sandboxed_call("bwrap", 50)
    whole, usage, floor = map(median, zip(*rounds, strict=True))
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, medians of {ROUNDS}")
    print(f"review-diff {whole * 1000:.0f} ms, --help {usage * 1000:.0f} ms, a call {call * 1000:.0f} ms")
    print(
        f"ratio {whole / (usage + call):.2f} (target: at most 2); the floor's is {floor / (usage + call):.2f}"
    )
