"""Commits, as `git log` describes them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, NamedTuple

from evalkit.persona.mining.repository import Repository
from evalkit.store.git import git_stream

MESSAGE_CHARS = 20_000  # the rest of a longer message is not read
NAME_CHARS = 200  # the most that a dataset takes

# People with a domain of their own use these. As names to scrub, they would damage the code.
_MAILBOXES = {
    "admin",
    "code",
    "contact",
    "dev",
    "git",
    "github",
    "hello",
    "info",
    "mail",
    "me",
    "noreply",
    "root",
}
_FORMAT = "%H%n%P%n%at%n%ct%n%an%n%ae%n%B"
_LAST_SECOND = 253_402_214_400  # in the year 9999


class Commit(NamedTuple):
    """One commit. Its times are in seconds since 1970."""

    id: str
    parents: tuple[str, ...]
    authored: int
    committed: int
    author: str
    email: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()

    @property
    def date(self) -> datetime:
        return datetime.fromtimestamp(self.committed, UTC)


def read_commits(repository: Repository, *revisions: str) -> Iterator[Commit]:
    """Yield the commits that `git log` lists for `revisions`, with their text in UTF-8."""
    with git_stream(repository.ours, "log", "-z", f"--format={_FORMAT}", *revisions, "--") as stream:
        for record in _records(stream):
            commit, parents, authored, committed, author, email, message = record.split("\n", 6)
            text = message[:MESSAGE_CHARS].replace("\r\n", "\n").strip()
            times = _seconds(authored), _seconds(committed)
            yield Commit(commit, tuple(parents.split()), *times, author, email, text)


def names_of(author: str, email: str) -> list[str]:
    """Return an author's name, and the address's local part. GitHub's `12+login` gives the login."""
    first, _, second = email.partition("@")[0].partition("+")
    mailbox = second if first.isdecimal() else first
    names = author, "" if mailbox.lower() in _MAILBOXES else mailbox
    return [name[:NAME_CHARS] for name in names if name.strip()]


def _records(stream: IO[bytes]) -> Iterator[str]:
    rest = b""
    while chunk := stream.read(1 << 16):
        *whole, rest = (rest[: 8 * MESSAGE_CHARS] + chunk).split(b"\0")
        yield from (record.decode(errors="replace") for record in whole)


def _seconds(text: str) -> int:
    return min(int(text), _LAST_SECOND) if text.isdecimal() else 0
