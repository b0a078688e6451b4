"""A commit's files from the user's clone.

git works in an empty repository of ours that borrows the clone's objects. So the clone is never written to,
and its hooks, filters, attributes, replacements, remotes and branches are not even read.
"""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.persona.prep.trees.snapshot import Snapshot, TreeEntry, is_huge, refusal, require_within_limits
from evalkit.store.git import GitFailed, git, git_environment, init_borrowing, locate_history
from evalkit.store.trees import FileKind

_KINDS: dict[bytes, FileKind] = {b"100755": "program", b"120000": "link"}
_COMMITTED = re.compile(rb"^committer .* (\d{1,11}) [+-]\d+$", re.MULTILINE)


@dataclass(frozen=True)
class Clone:
    """A git repository on this machine, which --clone names."""

    path: Path
    history: Path  # its .git, or that of the work tree which it was added to
    hashing: str

    @classmethod
    def at(cls, path: Path) -> "Clone":
        """Return the clone at `path`. It may be another user's, since nothing in it is run."""
        if not shutil.which("git"):
            raise EvalkitError("--clone needs git. Install it, or leave --clone out.")
        try:
            return cls(path, *locate_history(path))
        except GitFailed as cause:
            raise EvalkitError(f"--clone {path} is not a git repository ({cause}). Check the path.") from None

    @contextmanager
    def snapshot(self, commit: str, what: str) -> Iterator[Snapshot | None]:
        """Yield the files of a commit, given in hexadecimal, or None if the clone lacks it."""
        with tempfile.TemporaryDirectory(prefix="evalkit-git-") as name:
            try:
                ours = init_borrowing(Path(name), self.hashing, self.history / "objects")
                found = git(ours, "cat-file", "--batch", stdin=f"{commit}\n".encode())
                if found.split(b"\n")[0].split()[1:2] != [b"commit"]:
                    yield None
                    return
                listed = self._listed(git(ours, "ls-tree", "-r", "-z", "-l", found.split()[0].decode()), what)
            except GitFailed as cause:
                raise self._incomplete(what, str(cause)) from None
            entries = [entry for _, entry in listed]
            require_within_limits(what, len(entries), sum(entry.size for entry in entries))
            with self._reading(
                ours, [blob for blob, entry in listed if not is_huge(entry)], what
            ) as contents:
                yield Snapshot(entries, contents, _made_at(found))

    def _listed(self, listing: bytes, what: str) -> list[tuple[bytes, TreeEntry]]:
        """Parse the output of `git ls-tree`. Submodules are other repositories, and are left out."""
        listed = []
        for line in listing.split(b"\0")[:-1]:
            facts, _, path = line.partition(b"\t")
            mode, kind, blob, size = facts.split()
            if kind == b"blob":
                if not size.isdigit():
                    raise self._incomplete(what, "some files are missing")
                listed.append((blob, TreeEntry(path, _KINDS.get(mode, "file"), int(size))))
        return listed

    @contextmanager
    def _reading(self, ours: Path, blobs: Sequence[bytes], what: str) -> Iterator[Iterator[bytes]]:
        (ours / "wanted").write_bytes(b"".join(blob + b"\n" for blob in blobs))
        argv = ["git", "-C", str(ours), "cat-file", "--batch", "--buffer"]
        with (
            (ours / "wanted").open("rb") as wanted,
            subprocess.Popen(
                argv, stdin=wanted, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=git_environment()
            ) as reader,
        ):

            def contents() -> Iterator[bytes]:
                assert reader.stdout
                for _ in blobs:
                    size = reader.stdout.readline().rpartition(b" ")[2].strip()
                    content = reader.stdout.read(int(size)) if size.isdigit() else b""
                    if not size.isdigit() or reader.stdout.read(1) != b"\n":
                        raise self._incomplete(what, "a file is damaged")
                    yield content

            try:
                yield contents()
            finally:
                reader.kill()

    def _incomplete(self, what: str, cause: str) -> EvalkitError:
        remedy = "evalkit fetches nothing into a clone: give a whole one, made without --filter."
        return refusal(what, f"{self.path} does not have all of it ({cause})", remedy)


def _made_at(commit: bytes) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if found := _COMMITTED.search(commit):
            return datetime.fromtimestamp(int(found[1]), UTC)
    return None
