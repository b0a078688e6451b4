"""`evalkit --help` beside importing the two libraries that any such command needs.

python benchmarks/start_up.py
"""

import compileall
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from evalkit.bundled import PACKAGE

ROUNDS = 30


def seconds(argv: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    compileall.compile_dir(PACKAGE, quiet=1)  # as an install does
    ours = [str(Path(sys.executable).with_name("evalkit")), "--help"]
    peer = [sys.executable, "-c", "import typer, rich.console"]
    times = [(seconds(ours), seconds(peer)) for _ in range(ROUNDS)]
    help_time, import_time = (median(column) for column in zip(*times, strict=True))
    print(f"--help {help_time * 1000:.0f} ms, imports {import_time * 1000:.0f} ms (medians of {ROUNDS})")
    print(f"ratio {help_time / import_time:.2f} (target: at most 2)")
