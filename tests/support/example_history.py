"""Builds example/history.txt as a git repository. Run as a module, it remakes the bundled bugs."""

import re
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evalkit.persona.example import BUGS
from tests.support.cli import evalkit
from tests.support.example_source import REPO, sections
from tests.support.machine import CHECKOUT
from tests.support.repos import Repo

START, STEP = datetime(2025, 1, 6, 10, tzinfo=UTC), timedelta(days=7)


def _edits(text):
    """Yield the edits of one commit, each as its file, its old lines and its new lines."""
    for path, edits in sections(text, "FILE"):
        for edit in edits.split("\nAND\n"):
            lines = edit.rstrip("\n").split("\n")
            yield (
                path,
                *("".join(f"{line[1:]}\n" for line in lines if line[0] in signs) for signs in (" -", " +")),
            )


def _edited(content, old, new):
    assert not old or content.count(old) == 1, f"these lines must be in their file once:\n{old}"
    return content.replace(old, new) if old else content + new


def _commit(repo, message, author, when, files):
    def data(text):
        return f"data {len(text.encode())}\n{text}\n"

    who = f"{author} <{author}@example.com> {when.timestamp():.0f} +0000"
    script = [f"commit refs/heads/main\nauthor {who}\ncommitter {who}\n", data(message)]
    script += [f"from {repo.head}\n"] if repo.head else []
    script += [f"M 100644 inline {path}\n{data(content)}" for path, content in files.items()]
    repo.git("fast-import", "--quiet", stdin="".join(script).encode())
    repo.head = repo.git("rev-parse", "main").decode().strip()
    return repo.head


def build_history(folder):
    """Make the example's clone in a new folder, and return that. Its commits have the same ids every time."""
    repo, files, ids, edits = Repo(folder), {}, {}, {}
    repo.git("remote", "add", "origin", f"https://example.com/{REPO}.git")
    source = (CHECKOUT / "example" / "history.txt").read_text(encoding="utf-8")
    for turn, (heading, text) in enumerate(sections(source[source.index("\nCOMMIT start") :], "COMMIT")):
        label, author = heading.split()
        edits[label] = list(_edits(text))
        for undone, _ in sections(text, "UNDO"):
            edits[label] += [(path, new, old) for path, old, new in reversed(edits[undone])]
        for path, old, new in edits[label]:
            files[path] = _edited(files.get(path, ""), old, new)
        message = re.split("^(?:FILE|UNDO) ", text, flags=re.MULTILINE)[0].format_map(ids)
        ids[label] = _commit(repo, message, author, START + turn * STEP, files)
    repo.git("reset", "--quiet", "--hard")
    return folder


def mine_example(folder):
    """Build the history in this folder, and return the dataset that `dataset mine` makes of it."""
    evalkit("dataset", "mine", build_history(folder / "shelfmark"), "--out", folder / "bugs.jsonl")
    return folder / "bugs.jsonl"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(mine_example(Path(scratch)), BUGS)
