"""Small git histories with fixes in them, and mining those."""

import json
import os

from evalkit.persona.mining.miner import mine_dataset
from evalkit.persona.mining.wanted import Wanted
from tests.support.repos import Link, Repo

DAY = 24 * 3600
START = 1_704_067_200  # 2024-01-01

BUGGY = "def mean(values):\n    total = sum(values)\n    return total / (len(values) + 1)\n"
FIXED = BUGGY.replace("(len(values) + 1)", "len(values)")


class History(Repo):
    """A repository whose commits are a day apart. Its first commit is `root`."""

    def __init__(self, path, *options):
        super().__init__(path, *options)
        self.now = START
        self.root = self.add("Start", {"main.py": "print('start')\n"})

    def add(
        self, message, files, *, on=None, merging=None, branch="main", after=DAY, authored=None, by="Ann Lee"
    ):
        """Commit on top of `on`, by default the last commit of main. A file that is None is deleted."""
        self.now += after
        who, text = f"{by} <{by.lower().replace(' ', '.')}@example.com>", os.fsencode(message)
        head = f"commit refs/heads/{branch}\nauthor {who} {authored or self.now} +0000\n"
        script = [os.fsencode(f"{head}committer {who} {self.now} +0000\ndata {len(text)}\n") + text + b"\n"]
        script += [f"from {on or self.head}\n".encode()] if on or self.head else []
        script += [f"merge {merging}\n".encode()] if merging else []
        for path, given in files.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            if given is None:
                script.append(f'D "{quoted}"\n'.encode())
                continue
            mode, content = (120000, given.target) if isinstance(given, Link) else (100644, given)
            data = os.fsencode(content)
            script.append(f'M {mode} inline "{quoted}"\ndata {len(data)}\n'.encode() + data + b"\n")
        self.git("fast-import", "--quiet", "--force", stdin=b"".join(script))
        commit = self.git("rev-parse", branch).decode().strip()
        self.head = commit if branch == "main" else self.head
        return commit

    def bug(self, name="stats.py"):
        """Add a culprit and a fix that names it, and return both."""
        culprit = self.add(f"Add {name}", {name: BUGGY})
        return culprit, self.add(f"Divide by the count\n\nFixes: {culprit[:12]}", {name: FIXED})


def lines_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line]


def mine(clone, out, *, append=False, evidence="named,revert,blame", since=None, last=None):
    """Return what mining reports, and the dataset's lines."""
    return mine_dataset(clone, out, Wanted.parse(evidence, since, last), append=append), lines_in(out)


def pairs(lines):
    return [(line["change"], bug["fix"]) for line in lines for bug in line["comments"]]
