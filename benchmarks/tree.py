"""A tree of 20,000 files, from the clone to the folder that a sandbox gets, beside `git archive | tar -x`.

evalkit's side is all of prep, with scrubbing and the leak checks of 5 comments, and writing the tree out.
Without FOLDER the files are made up: 60 lines each, with a copyright line and the repository's name.
Each further commit is scrubbed and searched whole; one that is stored takes 0.02 s. The disk figure leaves
out the tree that a review is using, which stands in the temporary folder. The manual's real files are from
Python packages.

    PYTHONPATH=. python benchmarks/tree.py [FOLDER]    # takes FOLDER's first 20,000 Python and C files
"""

import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.persona_growth import words
from evalkit.persona.prep import zone
from evalkit.persona.records.blind import read_trees
from evalkit.persona.records.jobs import PrepJob
from evalkit.persona.records.layout import PersonaFolder
from evalkit.persona.settings import PrepSettings
from evalkit.store.trees import open_checkouts
from tests.support.datasets import write_dataset
from tests.support.repos import Repo
from tests.support.whole import comment

FILES, REVISIONS, ROUNDS = 20_000, 20, 3


def made_up() -> str:
    lines = "".join(f"    {words(5)}\n" for _ in range(58))
    return f"# Copyright 2024 Acme, Inc.\nfrom widgets import {words(1)}\n{lines}"


def files_of(folder: Path) -> dict[str, bytes]:
    found = (
        path for path in sorted(folder.rglob("*")) if path.suffix in (".py", ".c", ".h") and path.is_file()
    )
    return {str(path.relative_to(folder)): path.read_bytes() for path in islice(found, FILES)}


def prepare(run: PersonaFolder, repo: Repo, pulls: list[dict[str, object]]) -> str:
    """The first tree."""
    dataset = write_dataset(repo.path.parent, *pulls)
    prepared = zone.run(
        PrepJob(settings=PrepSettings(dataset=dataset, outdir=run.root, tree=True, clone=(repo.path,)))
    )
    return read_trees(run.hunks(prepared.pulls[0].stem)).lines[0].tree


def ready(run: PersonaFolder, repo: Repo, pull: dict[str, object]) -> float:
    began = time.perf_counter()
    tree = prepare(run, repo, [pull])
    with open_checkouts(run.trees) as checkouts, checkouts.of(tree):
        return time.perf_counter() - began


def archived(repo: Repo, folder: str) -> float:
    began = time.perf_counter()
    subprocess.run(f"git archive HEAD | tar -x -C {folder}", shell=True, cwd=repo.path, check=True)
    return time.perf_counter() - began


def megabytes(run: PersonaFolder) -> float:
    return sum(path.stat().st_blocks * 512 for path in run.root.rglob("*")) / 1e6


def main(scratch: Path) -> None:
    generated = ((f"pkg{n // 100}/mod{n}.py", made_up()) for n in range(FILES))
    files = files_of(Path(sys.argv[1])) if sys.argv[1:] else dict(generated)
    repo, pulls = Repo(scratch / "clone"), []
    repo.commit(files)
    for number in range(1201, 1201 + REVISIONS):
        repo.commit({f"src/{name}.py": made_up() for name in "abcdefghij"})
        pulls.append(repo.pull(number, [comment(n, line=5 + n) | {"body": words(40)} for n in range(5)]))
    print(f"{len(files):,} files, {sum(map(len, files.values())) / 1e6:.0f} MB")

    runs = [PersonaFolder(scratch / f"run{n}") for n in range(ROUNDS)]
    rounds = [(archived(repo, mkdtemp(dir=scratch)), ready(run, repo, pulls[0])) for run in runs]
    plain, ours = map(median, zip(*rounds, strict=True))
    print(f"  ready in {ours:.2f} s, {ours / plain:.1f}x git archive's {plain:.2f} s (target: at most 10x)")
    began = time.perf_counter()
    prepare(runs[0], repo, pulls[:1])
    print(f"  prep again for the same commit: {time.perf_counter() - began:.2f} s")
    one, began = megabytes(runs[0]), time.perf_counter()
    prepare(runs[0], repo, pulls)
    many = megabytes(runs[0])
    print(f"  {REVISIONS - 1} more revisions: {time.perf_counter() - began:.0f} s")
    print(f"  {many:.0f} MB on disk, {many / one:.2f}x the {one:.0f} MB of one (target: at most 2x)")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
