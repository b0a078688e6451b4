"""The example beside that of the first release, which is checked out and installed in a temporary folder.

python benchmarks/example_time.py
"""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

RELEASE = "8158401"
ROUNDS = 15
CHECKOUT = Path(__file__).resolve().parents[1]


def install_release(folder: Path) -> Path:
    subprocess.run(["git", "clone", "-q", "--no-checkout", CHECKOUT, folder], check=True)
    subprocess.run(
        ["git", "-C", folder, "-c", "advice.detachedHead=false", "checkout", "-q", RELEASE], check=True
    )
    subprocess.run([folder / "scripts" / "setup"], env=os.environ | {"PYTHON": sys.executable}, check=True)
    return folder / ".venv" / "bin" / "evalkit"


def seconds(evalkit: Path, home: Path, outdir: str) -> float:
    argv = [evalkit, "persona-eval", "--example", "--outdir", home / outdir]
    # With the checkout on PYTHONPATH, both sides would run it.
    env = os.environ | {"EVALKIT_CACHE": str(home / "cache"), "PYTHONPATH": ""}
    start = time.perf_counter()
    subprocess.run(argv, capture_output=True, check=True, env=env)
    return time.perf_counter() - start


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        sides = {
            root / "then": install_release(root / "release"),
            root / "now": Path(sys.executable).with_name("evalkit"),
        }
        for package in (CHECKOUT, root / "release"):
            compileall.compile_dir(package / "evalkit", quiet=1)  # as an install does
        for home, evalkit in sides.items():
            seconds(evalkit, home, "warm")
        for name, outdir in (("again, in its folder", "warm"), ("in a new folder", "new-{}")):
            times = [
                [seconds(evalkit, home, outdir.format(turn)) for home, evalkit in sides.items()]
                for turn in range(ROUNDS)
            ]
            then, now = map(median, zip(*times, strict=True))
            print(
                f"{name}: {now:.2f} s, the release {then:.2f} s; ratio {now / then:.2f} (target: at most 0.5)"
            )
