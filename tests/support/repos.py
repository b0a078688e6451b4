"""Real git repositories, and tarballs as GitHub makes them."""

import io
import os
import subprocess
import tarfile
from dataclasses import dataclass
from datetime import datetime

from tests.support.whole import comment

HELPER = "def helper():\n    return None  # bug1 lives here\n"  # in no diff


@dataclass(frozen=True)
class Link:
    target: str


class Repo:
    def __init__(self, path, *options):
        self.path, self.head = path, None
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", *options)

    def git(self, *words, stdin=b""):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        argv = ["git", "-C", self.path, *map(str, words)]
        return subprocess.run(argv, input=stdin, env=env, capture_output=True, check=True).stdout

    def commit(self, files, when="2024-01-01T00:00:00+00:00"):
        """On top of the last. A file is text, bytes or a Link, and a program if it starts with #!."""
        seconds = int(datetime.fromisoformat(when).timestamp())
        script = [f"commit refs/heads/main\ncommitter A <a@example.com> {seconds} +0000\ndata 0\n".encode()]
        script += [f"from {self.head}\n".encode()] if self.head else []
        for path, given in files.items():
            content = os.fsencode(given.target if isinstance(given, Link) else given)
            mode = 120000 if isinstance(given, Link) else 100755 if content.startswith(b"#!") else 100644
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            script.append(f'M {mode} inline "{quoted}"\ndata {len(content)}\n'.encode() + content + b"\n")
        self.git("fast-import", "--quiet", stdin=b"".join(script))
        self.head = self.git("rev-parse", "main").decode().strip()
        return self.head

    def tarball(self, commit):
        return self.git("archive", "--format=tar.gz", f"--prefix=acme-widgets-{commit[:7]}/", commit)

    def pull(self, number=1, comments=None, commit=None):
        """A dataset's line, whose diff is that of `commit`, by default the last."""
        commit = commit or self.head
        shown = self.git("show", "--format=", "--no-ext-diff", commit).decode(errors="replace")
        files = [
            {
                "filename": part.split("\n")[0].rpartition(" b/")[2],
                "patch": part[part.index("@@") :].rstrip("\n"),
            }
            for part in shown.split("diff --git ")
            if "\n@@" in part
        ]
        return {
            "repo": "acme/widgets",
            "number": number,
            "author": "dave",
            "comments": [one | {"commit": commit} for one in comments or [comment(1, line=2)]],
            "revisions": [{"commit": commit, "files": files}],
        }


def usual_repo(folder, **more):
    """Its last commit adds src/a.py, whose fault shows only in lib/helper.py."""
    repo = Repo(folder / "clone")
    repo.commit({"lib/helper.py": HELPER, **more})
    repo.commit({"src/a.py": "from lib.helper import helper\ntotal = helper() + 1\n"})
    return repo


def tarball(*members):
    """Each is (name, content), or (name, a tarfile type, what it links to)."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, *rest in members:
            member, content = tarfile.TarInfo(name), rest[0] if len(rest) == 1 else b""
            member.size = len(content)
            member.type, member.linkname = rest if len(rest) == 2 else (tarfile.REGTYPE, "")
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()
