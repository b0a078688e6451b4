"""From a commit's files to those that a reviewer may see."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from evalkit import limits
from evalkit.persona.prep.repairs import Repair
from evalkit.persona.prep.scrub.files import FileScrubber
from evalkit.persona.prep.trees.snapshot import (
    Snapshot,
    is_huge,
    is_plain,
    leads_outside,
    quoted_path,
    refusal,
)
from evalkit.store.trees import File

Withheld = Literal["links", "huge", "binary"]

_NOTES = {
    "huge": b"(This file has over %d MiB, and is not shown.)\n" % (limits.TREE_FILE_BYTES // limits.MIB),
    "binary": b"(This binary file is not shown.)\n",
}


def scrubbed_files(
    snapshot: Snapshot, scrub: FileScrubber, withheld: Counter[Withheld], what: str
) -> Iterator[File]:
    """Yield a commit's files, scrubbed. Those left out or replaced by a note are counted in `withheld`."""
    _require_a_tree([entry.path for entry in snapshot.entries], what)
    paths = _distinct([scrub.path(entry.path) for entry in snapshot.entries])
    links = {}
    for entry, path in zip(snapshot.entries, paths, strict=True):
        content = None if is_huge(entry) else next(snapshot.contents)
        if b"/.git/" in b"/%b/" % path.lower():
            continue
        if not is_plain(path):
            raise refusal(what, f"the path {quoted_path(entry.path)} is too long")
        if entry.kind == "link":
            links[path] = scrub.path(content) if content and _can_point_at(content) else b"/"
        elif content is not None and (scrubbed := scrub.content(entry.path, content)) is not None:
            yield File(path, entry.kind, scrubbed)
        else:
            withheld[why := "huge" if content is None else "binary"] += 1
            yield File(path, "file", _NOTES[why])
    for path, target in links.items():
        if leads_outside(path, links):
            withheld["links"] += 1
        else:
            yield File(path, "link", target)


def repaired_files(
    snapshot: Snapshot, scrub: FileScrubber, repairs: Sequence[Repair], scrubbed: Iterable[File]
) -> Iterator[File] | None:
    """Return a twin's files: the culprit's `scrubbed` ones, in their order, with the repairs made.

    Return None if a repair does not fit the commit's file. A file that a repair leaves empty is left out.
    """
    wanted, contents = {repair.path.encode(errors="surrogatepass"): repair for repair in repairs}, {}
    for entry in filter(lambda entry: not is_huge(entry), snapshot.entries):
        content = next(snapshot.contents)
        if entry.path in wanted and entry.kind != "link":
            repaired = wanted[entry.path].applied_to(content)
            if (shown := repaired and scrub.content(entry.path, repaired)) is not None:
                contents[scrub.path(entry.path)] = shown
    if len(contents) < len(wanted):
        return None
    return (
        file._replace(content=contents.get(file.path, file.content))
        for file in scrubbed
        if contents.get(file.path) != b""
    )


def _can_point_at(target: bytes) -> bool:
    return len(target) < 1000 and b"\0" not in target


def _folders(paths: Sequence[bytes]) -> set[bytes]:
    found = set[bytes]()
    for path in paths:
        while (path := path.rpartition(b"/")[0]) and path not in found:
            found.add(path)
    return found


def _require_a_tree(paths: Sequence[bytes], what: str) -> None:
    """Raise an error unless the paths can all be written under one folder."""
    if odd := next((path for path in paths if not is_plain(path)), None):
        raise refusal(what, f"the path {quoted_path(odd)} leads outside it, or is too long")
    if twice := _folders(paths).intersection(paths) | {path for path, n in Counter(paths).items() if n > 1}:
        raise refusal(what, f"it has {quoted_path(min(twice))} twice, or has files under that file or link")


def _distinct(paths: Sequence[bytes]) -> list[bytes]:
    """Make the paths distinct. `acme-api` and `acme_api` get one stand-in, and both files must stay."""
    taken, found = _folders(paths), []
    for path in paths:
        while path in taken:
            path += b"~"
        taken.add(path)
        found.append(path)
    return found
