"""What isolation costs: one sandboxed call of `wc -c` beside a bare start of it.

    python benchmarks/sandbox_call.py [bwrap] [docker]

Our side is the whole review zone with one job: reading the blind file, choosing and opening the sandbox,
the probe, the cache, the reviews and the receipt, divided by the number of calls. It starts the next sandbox
while the current call runs, which takes a second core. Docker's bare start is
`docker run --rm -i --network none`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from evalkit.isolation.bwrap.launcher import find_bwrap, working_bwrap
from evalkit.isolation.docker.engine import open_engine
from evalkit.isolation.docker.images import shipped_image
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.models.model import ModelSettings
from evalkit.models.spec import ModelSpec
from evalkit.persona.records.jobs import ReviewFiles, ReviewJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.records.lines import BlindHunk
from evalkit.persona.review import zone
from evalkit.persona.settings import ReviewSettings
from evalkit.store.receipt import receipt_of
from evalkit.store.records import write_jsonl

ROUNDS = 5
HUNK = "@@ -1,20 +1,40 @@\n" + "+    total = total + price * quantity\n" * 40


def ours(backend: Literal["bwrap", "docker"], calls: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        run = PersonaFolder(Path(folder))
        files = ReviewFiles(blind=run.hunks("shop-1"), reviews=run.reviews("shop-1"))
        write_jsonl(files.blind, (BlindHunk(id=n, path=f"cart{n}.py", diff_hunk=HUNK) for n in range(calls)))
        run.persona.write_text("You care about rounding errors.\n" * 40)
        job = ReviewJob(
            pulls=(files,),
            model=ModelSpec(kind="command", target="wc -c"),
            model_settings=ModelSettings(sandbox=SandboxSettings(backend=backend)),
            settings=ReviewSettings(persona=run.persona, controls="none", review_chars=2000, context_chars=0),
        )
        began = time.perf_counter()
        reviewed = zone.run(job)
        seconds = time.perf_counter() - began
        assert (reviewed.calls, reviewed.failed) == (calls, 0)
        assert receipt_of(files.reviews).is_file()
    return seconds / calls


def bare(argv: list[str], calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        subprocess.run([*argv, "wc", "-c"], input=HUNK.encode(), capture_output=True, check=True)
    return (time.perf_counter() - began) / calls


def bare_bwrap() -> list[str]:
    working_bwrap("bwrap")
    view = ["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    return [str(find_bwrap()), "--unshare-all", "--die-with-parent", *view]


def bare_docker() -> list[str]:
    with open_engine() as client:
        return ["docker", "run", "--rm", "-i", "--network", "none", shipped_image(client, "reviewer")]


def compare(
    backend: Literal["bwrap", "docker"], peer: Callable[[], list[str]], calls: int, target: float
) -> None:
    argv = peer()
    ours(backend, 2)
    rounds = [(ours(backend, calls), bare(argv, calls)) for _ in range(ROUNDS)]
    ratios = sorted(mine / theirs for mine, theirs in rounds)
    mine, theirs = (statistics.median(side) * 1000 for side in zip(*rounds, strict=True))
    print(
        f"{backend}: {mine:.1f} ms a call, bare {theirs:.1f} ms: {statistics.median(ratios):.2f}x "
        f"({ratios[0]:.2f} to {ratios[-1]:.2f} in {ROUNDS} rounds of {calls} calls; target at most {target}x)"
    )


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    wanted = sys.argv[1:] or ["bwrap", "docker"]
    if "bwrap" in wanted:
        compare("bwrap", bare_bwrap, 200, 3)
    if "docker" in wanted:
        compare("docker", bare_docker, 12, 1)
