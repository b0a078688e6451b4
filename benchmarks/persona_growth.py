"""A whole persona eval at 600 and at 6,000 comments: time, and the peak memory of all its processes.

Each made-up PR has 10 comments on hunks of about 1,000 characters and a diff of 60,000. It is fetched from
a GitHub stand-in, reviewed in the real sandbox by a command that answers with 600 characters, and judged by
`overlap`. Linux only.

    PYTHONPATH=. python benchmarks/persona_growth.py
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.support.github import COMMIT, GitHubStandIn, comment

COMMENTS_A_PR = 10
_RANDOM = Random(0)
_WORDS = ["".join(_RANDOM.choices("abcdefghilmnoprstu", k=_RANDOM.randint(3, 9))) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=count))


def add_pull(github: GitHubStandIn, number: int) -> None:
    patches = {
        f"src/file{index}.py": "@@ -1,0 +1,30 @@\n" + "\n".join(f"+    {words(6)}" for _ in range(30))
        for index in range(40)
    }
    comments = [
        comment("alice", words(40), path, "\n".join(patch.split("\n")[:22]))
        for path, patch in list(patches.items())[:COMMENTS_A_PR]
    ]
    github.add_pull("acme/widgets", number, comments, diffs={COMMIT: patches})


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from family(int(child))


def resident_mb(pid: int) -> float:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
    return 0


def measure(comments: int) -> tuple[float, float]:
    numbers = range(1, comments // COMMENTS_A_PR + 1)
    with GitHubStandIn() as github, TemporaryDirectory() as scratch:
        for number in numbers:
            add_pull(github, number)
        argv = [
            *(
                sys.executable,
                "-m",
                "evalkit",
                "persona-eval",
                "--repo",
                "acme/widgets",
                "--reviewer",
                "alice",
            ),
            *("--prs", " ".join(map(str, numbers)), "--github-url", github.url, "--outdir", f"{scratch}/run"),
            *("--review-cmd", "tail -c 600 | tr a-m n-z", "--judge-model", "overlap"),
        ]
        env = os.environ | {"EVALKIT_CACHE": f"{scratch}/cache"}
        start, peak = time.perf_counter(), 0.0
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, env=env) as run:
            while run.poll() is None:
                peak = max(peak, sum(map(resident_mb, family(run.pid))))
                time.sleep(0.02)
        if run.returncode:
            sys.exit(f"the run exited {run.returncode}")
    seconds = time.perf_counter() - start
    print(f"{comments:,} comments: {seconds:.1f} s, peak {peak:.0f} MB")
    return seconds, peak


if __name__ == "__main__":
    (small, _), (large, peak) = measure(600), measure(6000)
    print(f"time grew {large / small:.1f}x (target: at most 12); peak {peak:.0f} MB (target: under 300)")
