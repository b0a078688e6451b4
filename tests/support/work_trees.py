"""Real work trees with a branch under way, and reviewers for them."""

import os
import subprocess
from pathlib import Path

from evalkit.store.digests import file_digest

# It reports each added line that holds FLAW, at its place, and quotes it.
FLAW_FINDER = r"""#!/usr/bin/awk -f
/^\+\+\+ b\// { path = substr($0, 7); next }
/^@@ / { split($3, new, /[+,]/); line = new[2]; next }
/^\+.*FLAW/ { print path ":" line ": Look again at " substr($0, 2) }
/^[+ ]/ { line++ }
"""


class WorkTree:
    def __init__(self, path, *options):
        self.path = Path(path)
        if not self.path.exists():
            self.path.mkdir(parents=True)
            self.git("init", "--quiet", "--initial-branch=main", *options)

    def git(self, *words, env=None, check=True):
        usual = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        identity = "-c", "user.name=Zelda Quimby", "-c", "user.email=zquimby@example.com"
        argv = ["git", "-C", self.path, *identity, "-c", "protocol.file.allow=always", *map(str, words)]
        done = subprocess.run(argv, env=usual | (env or {}), capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip() if check else done

    def write(self, files):
        """A file is text or bytes, and a program if it starts with #!."""
        for name, content in files.items():
            (path := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data := os.fsencode(content))
            if data.startswith(b"#!"):
                path.chmod(0o755)
        return self

    def commit(self, files=None, message="Change some files"):
        self.write(files or {}).git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def state(self):
        """The time of everything in the folder, .git included, and each file's content."""
        return {
            path: (path.lstat().st_mtime_ns, path.is_file() and file_digest(path))
            for path in (self.path, *self.path.rglob("*"))
        }


def on_a_branch(folder, files=None, *options):
    """Its main has one commit, and the branch `topic` is checked out."""
    tree = WorkTree(folder / "widgets", *options)
    tree.commit({"src/a.py": "one = 1\ntwo = 2\n", **(files or {})})
    tree.git("checkout", "--quiet", "-b", "topic")
    return tree
