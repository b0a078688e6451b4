"""A new git repository around a tree, with two commits: the base, and the change.

It is made from the tree and the change's diff alone. No clone is read, so nothing of one can get in.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evalkit.store.git import GitFailed, git

BASE_BRANCH, CHANGE_BRANCH = "main", "change"

_SIGNATURE = "Author <author@example.com> 946684800 +0000"
_MODES = {"file": b"100644", "program": b"100755", "link": b"120000"}
# The files stand in the tree byte for byte, whatever its own .gitattributes would make of them.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)


def add_history(folder: Path, files: Iterable[tuple[bytes, str, bytes]], diff: bytes) -> None:
    """Give `folder` a .git whose last commit has these files, each as its path, kind and content.

    The commit before it has the same files with `diff` undone. A file that the diff does not fit, such as one
    that a note has replaced, is the same in both.
    """
    # It is bare until it is finished, so that git reads no file of the tree on this machine.
    (store := folder / ".git").mkdir()
    git(store, "init", "--quiet", "--bare", "--template=", "--shared=0644")
    _stage(store, files)
    changed = _written_tree(store)
    _undo(store, diff)
    base = _commit(store, BASE_BRANCH, f"tree {_written_tree(store)}", "Base")
    _commit(store, CHANGE_BRANCH, f"tree {changed}\nparent {base}", "Change")
    git(store, "symbolic-ref", "HEAD", f"refs/heads/{CHANGE_BRANCH}")
    git(store, "read-tree", changed)
    git(store, "config", "core.bare", "false")
    (store / "info").mkdir(exist_ok=True)
    (store / "info" / "attributes").write_text(_ATTRIBUTES)
    for path, mode in ((store, 0o755), (store / "info", 0o755), (store / "info" / "attributes", 0o644)):
        path.chmod(mode)  # a container's user may be another


def _stage(store: Path, files: Iterable[tuple[bytes, str, bytes]]) -> None:
    """Store the files' contents in one pack, and list the files in the index."""
    entries = []
    with tempfile.TemporaryFile(dir=store) as blobs:
        for path, kind, content in files:
            blobs.write(b"blob\ndata %d\n%b\n" % (len(content), content))
            name = hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
            entries.append(b"%b %b\t%b\0" % (_MODES[kind], name.hexdigest().encode(), path))
        blobs.seek(0)
        git(store, "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0", stdin=blobs)
    git(store, "update-index", "-z", "--index-info", stdin=b"".join(entries))


def _undo(store: Path, diff: bytes) -> None:
    undo = ("apply", "--cached", "--reverse", "--unidiff-zero", "--whitespace=nowarn")
    try:
        git(store, *undo, stdin=diff)
    except GitFailed:  # git applies all of a diff or nothing
        for part in filter(None, _FILE_START.split(diff)):
            with suppress(GitFailed):
                git(store, *undo, stdin=part)


def _written_tree(store: Path) -> str:
    return git(store, "write-tree").decode().strip()


def _commit(store: Path, branch: str, heading: str, message: str) -> str:
    text = f"{heading}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\n{message}\n"
    commit = git(store, "hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode()).decode().strip()
    git(store, "update-ref", f"refs/heads/{branch}", commit)
    return commit
