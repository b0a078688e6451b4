"""`evalkit dataset mine` on real clones: how well it links and blames, what it yields, and what it costs.

The truth is the culprits that a project's developers named: those in ../shared/data/bugs/NAME.jsonl where
that exists, and else those that mining reads from the messages. NAME is the last part of the repository's
name. Blame is measured with `--evidence blame`, which searches no message for a culprit.

CPU-seconds are those of the whole command with every git process, start-up included. Memory is the peak of
the sum of those processes' resident sets, sampled from /proc, so that pages which they share count again.
Growth is measured on made-up histories with 100 files, 10 commits a day, and a fix in every sixth commit.

    PYTHONPATH=. python benchmarks/mining.py [--truth FOLDER] [--growth] CLONE...
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from evalkit.persona.mining.links import Links
from evalkit.persona.mining.repository import open_repository

Pairs = dict[str, set[str]]  # the culprits of each fix

GROWTH = 3_000, 30_000


class Mined(NamedTuple):
    printed: dict[str, Any]
    pairs: Pairs
    cpu: float
    wall: float
    megabytes: float


def resident(pid: int) -> int:
    """Return the bytes that a process and its children have in memory."""
    total = 0
    with suppress(OSError):
        total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                # Until it starts git, a child shares all of its parent's memory.
                if Path(f"/proc/{child}/comm").read_text() == "git\n":
                    total += resident(int(child))
    return total


def mine(clone: Path, *flags: str) -> Mined:
    with TemporaryDirectory() as scratch, Path(scratch, "printed").open("w+") as printed:
        out, began, peak = Path(scratch, "bugs.jsonl"), time.perf_counter(), 0
        argv = [sys.executable, "-m", "evalkit", "dataset", "mine", clone, "--out", out, "--json", *flags]
        process = subprocess.Popen(argv, stdout=printed, stderr=subprocess.DEVNULL)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, resident(process.pid))
            time.sleep(0.02)
        wall, process.returncode, usage = time.perf_counter() - began, ended[1], ended[2]
        if process.returncode:
            sys.exit(f"Mining failed. To see why, run: evalkit dataset mine {clone} --out bugs.jsonl")
        pairs: Pairs = {}
        for pull in map(json.loads, out.read_bytes().splitlines()):
            for bug in pull["comments"]:
                pairs.setdefault(bug["fix"], set()).add(pull["change"])
        printed.seek(0)
        return Mined(json.load(printed), pairs, usage.ru_utime + usage.ru_stime, wall, peak / 1e6)


def named_in_messages(clone: Path) -> Pairs:
    """Return the culprits that messages name, before any filter."""
    with open_repository(clone) as repository:
        links = Links(repository)
    found = {fix: links.resolve(links.history.by_id[fix], said.named) for fix, said in links.claims.items()}
    pairs = {fix: {link.culprit.id for link in named if link.culprit} for fix, named in found.items()}
    return {fix: culprits for fix, culprits in pairs.items() if culprits}


def cost(mined: Mined) -> str:
    return (
        f"{mined.cpu:.1f} CPU-s in {mined.wall:.1f} s, {mined.cpu / mined.printed['commits'] * 1000:.1f} for "
        f"1,000 commits (target: at most 10), {mined.megabytes:.0f} MB (target: under 300)"
    )


def accuracy(counts: Counter[str]) -> str:
    return (
        f"blame answers for {counts['answered']} of {counts['fixes']} fixes "
        f"({counts['answered'] / max(counts['fixes'], 1):.1%}), and is right in {counts['right']} "
        f"({counts['right'] / max(counts['answered'], 1):.1%})"
    )


def measure(clone: Path, folder: Path) -> tuple[bool, Counter[str]]:
    """Print one clone's figures. Return whether its truth came from a file, and its counts."""
    mined, linked = mine(clone), named_in_messages(clone)
    printed, truth = mined.printed, linked
    if has_file := (file := folder / f"{printed['repo'].rpartition('/')[2]}.jsonl").exists():
        truth = {
            line["fix"]: set(line["culprits"]) for line in map(json.loads, file.read_text().splitlines())
        }
    blamed = {fix: found for fix, found in mine(clone, "--evidence", "blame").pairs.items() if fix in truth}
    counts = Counter(
        fixes=len(truth),
        linked=sum(culprits <= linked.get(fix, set()) for fix, culprits in truth.items()),
        kept=sum(bool(culprits & mined.pairs.get(fix, set())) for fix, culprits in truth.items()),
        answered=len(blamed),
        right=sum(found <= truth[fix] for fix, found in blamed.items()),
    )
    print(f"{printed['repo']}: {printed['commits']:,} commits")
    rate = printed["bugs"] / printed["commits"] * 1000
    print(f"  {printed['bugs']} bugs, {rate:.1f} for 1,000 commits, {printed['by_evidence']}")
    print(f"  {printed['twins']} twins; none for {printed['without_twin']}\n  dropped {printed['dropped']}")
    if has_file:
        print(
            f"  of {len(truth)} fixes, {counts['linked']} are linked, and {counts['kept']} pass the filters"
        )
    print(f"  {accuracy(counts)}\n  {cost(mined)}", flush=True)
    return has_file, counts


def made_up(folder: Path, commits: int) -> Path:
    """Make a history in which half of the fixes name their culprits by number."""
    chance = random.Random(0)
    files = [[f"value_{file}_{line} = start({line})\n" for line in range(200)] for file in range(100)]
    script, written = [], list[tuple[int, int, int]]()
    for number in range(1, commits + 1):
        file, line, message = chance.randrange(len(files)), chance.randrange(200), f"Add a step (#{number})"
        if number % 6 == 0:
            file, line, culprit = chance.choice(written[-1000:])
            message = f"Fix step {number}" + (f"\n\nA regression from #{culprit}." if number % 12 else "")
        else:
            written.append((file, line, number))
        files[file][line] = f"step_{number} = run_{number}(input_{number})\n"
        when = 1_300_000_000 + number * 8640
        script.append(f"commit refs/heads/main\ncommitter A <a@example.com> {when} +0000\n")
        script.append(f"data {len(message)}\n{message}\n")
        for changed in [file] if number > 1 else range(len(files)):
            text = "".join(files[changed])
            script.append(f"M 100644 inline part{changed // 10}/file{changed}.py\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder], check=True)
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet"], input="".join(script).encode(), check=True
    )
    subprocess.run(["git", "-C", folder, "repack", "-adfq"], check=True)  # as a server would send it
    return folder


def growth() -> None:
    with TemporaryDirectory() as scratch:
        small, large = (mine(made_up(Path(scratch, str(commits)), commits)) for commits in GROWTH)
    for mined in (small, large):
        print(
            f"Made up, {mined.printed['commits']:,} commits and {mined.printed['bugs']} bugs: {cost(mined)}"
        )
    print(f"  ten times the commits take {large.cpu / small.cpu:.1f} times the CPU (target: at most 12)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", metavar="CLONE", type=Path, nargs="*")
    parser.add_argument("--truth", metavar="FOLDER", type=Path, default=Path("../shared/data/bugs"))
    parser.add_argument("--growth", action="store_true")
    given = parser.parse_args()
    with_file, others = Counter[str](), Counter[str]()
    for clone in given.clones:
        has_file, counts = measure(clone, given.truth)
        (with_file if has_file else others).update(counts)
    if with_file:
        print(
            f"With a file of truth: {with_file['linked'] / with_file['fixes']:.1%} are linked (target: 98%)"
        )
        print(f"  {accuracy(with_file)} (targets: 11% and 85%)")
    if others:
        print(f"The others: {accuracy(others)}")
    if given.growth:
        growth()


if __name__ == "__main__":
    main()
