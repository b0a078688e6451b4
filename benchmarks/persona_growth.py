"""A whole persona eval at two sizes: time, and the peak memory of all its processes.

Each made-up PR has a diff of 60,000 characters, and comments on hunks of about 1,000. It is reviewed in the
real sandbox by a command that answers with 600 characters, and judged by `overlap`. Linux only.

    PYTHONPATH=. python benchmarks/persona_growth.py            # 60 and 600 PRs of 10, from a stand-in
    PYTHONPATH=. python benchmarks/persona_growth.py dataset    # 200 and 2,000 PRs of 3, from a file
    PYTHONPATH=. python benchmarks/persona_growth.py pr         # the same with --task pr, 12 findings each
    PYTHONPATH=. python benchmarks/persona_growth.py graded     # 50 and 500 such PRs, graded by a stand-in
    PYTHONPATH=. python benchmarks/persona_growth.py diff       # 5 PRs of 2,000 and 20,000 lines, --task pr
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.support.github import COMMIT, GitHubStandIn, comment
from tests.support.providers import provider

_RANDOM = Random(0)
_WORDS = ["".join(_RANDOM.choices("abcdefghilmnoprstu", k=_RANDOM.randint(3, 9))) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(_RANDOM.choices(_WORDS, k=count))


def made_up(comments: int, files: int = 40) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
    """A PR's patches, and each comment's body, path and hunk."""
    patches = {
        f"src/file{index}.py": "@@ -1,0 +1,30 @@\n" + "\n".join(f"+    {words(6)}" for _ in range(30))
        for index in range(files)
    }
    commented = list(patches.items())[:comments]
    return patches, [(words(40), path, "\n".join(patch.split("\n")[:22])) for path, patch in commented]


@contextmanager
def on_github(prs: int, _: Path) -> Iterator[list[str]]:
    with GitHubStandIn() as github:
        for number in range(1, prs + 1):
            patches, comments = made_up(10)
            github.add_pull(
                "acme/widgets", number, [comment("alice", *one) for one in comments], diffs={COMMIT: patches}
            )
        numbers = " ".join(map(str, range(1, prs + 1)))
        yield ["--repo", "acme/widgets", "--reviewer", "alice", "--prs", numbers, "--github-url", github.url]


@contextmanager
def in_dataset(prs: int, scratch: Path, lines: int = 1200) -> Iterator[list[str]]:
    with (scratch / "pulls.jsonl").open("w") as file:
        for number in range(1, prs + 1):
            patches, comments = made_up(3, -(-lines // 30))
            files = [{"filename": path, "patch": patch} for path, patch in patches.items()]
            line = {
                "repo": f"acme/widgets{number % 20}",
                "number": number,
                "comments": [
                    {"reviewer": f"alice{number % 50}", "body": body, "path": path, "line": 21}
                    for body, path, _ in comments
                ],
                "revisions": [{"commit": COMMIT, "files": files}],
            }
            file.write(json.dumps(line) + "\n")
    yield ["--dataset", file.name]


@contextmanager
def with_grader(prs: int, scratch: Path) -> Iterator[list[str]]:
    """A dataset, and a judge that answers at once in the way that takes the most further calls."""

    def costliest(_: object) -> str:
        judge.seen.clear()
        return '{"substantive": true, "match": false, "grade": "bug"}'

    with in_dataset(prs, scratch) as source, provider(costliest) as judge:
        yield [*source, "--judge-model", judge.spec("openai"), "--no-check-judge"]


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from family(int(child))


def resident_mb(pid: int) -> float:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
    return 0


HUNKS = "--review-cmd", "tail -c 600 | tr a-m n-z"
FINDINGS = r"""tail -n 13 | head -n 12 | awk '{print "src/file" NR % 6 ".py:" 2 * NR ": " $0 $0 $0}' """
WHOLE = "--task", "pr", "--review-cmd", FINDINGS
# The two sizes, their unit, the source for a size, and the reviewer.
CASES = {
    "github": ((60, 600), "PRs", on_github, HUNKS),
    "dataset": ((200, 2000), "PRs", in_dataset, HUNKS),
    "pr": ((200, 2000), "PRs", in_dataset, WHOLE),
    "graded": ((50, 500), "PRs", with_grader, WHOLE),
    "diff": ((2000, 20_000), "lines", lambda lines, scratch: in_dataset(5, scratch, lines), WHOLE),
}


def measured(arguments: list[str], folder: Path) -> tuple[float, float]:
    """The seconds and peak megabytes of evalkit, run in `folder` with a new cache."""
    argv, env = (
        [sys.executable, "-m", "evalkit", *arguments],
        os.environ | {"EVALKIT_CACHE": f"{folder}/cache"},
    )
    start, peak = time.perf_counter(), 0.0
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, env=env, cwd=folder) as run:
        while run.poll() is None:
            peak = max(peak, sum(map(resident_mb, family(run.pid))))
            time.sleep(0.02)
    if run.returncode:
        sys.exit(f"the run exited {run.returncode}")
    return time.perf_counter() - start, peak


def measure(size: int, case: str) -> tuple[float, float]:
    _, unit, made, reviewer = CASES[case]
    with TemporaryDirectory() as scratch, made(size, Path(scratch)) as source:
        judge = () if "--judge-model" in source else ("--judge-model", "overlap")
        seconds, peak = measured(["persona-eval", *source, *reviewer, *judge], Path(scratch))
    print(f"{size:,} {unit}: {seconds:.1f} s, peak {peak:.0f} MB")
    return seconds, peak


if __name__ == "__main__":
    case = sys.argv[1] if sys.argv[1:] else "github"
    (small, _), (large, peak) = (measure(size, case) for size in CASES[case][0])
    print(f"time grew {large / small:.1f}x (target: at most 12); peak {peak:.0f} MB (target: under 300)")
