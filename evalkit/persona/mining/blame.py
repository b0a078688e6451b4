"""Finding the culprit of a fix that names none. The rule answers seldom, so that it is mostly right."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from evalkit.persona.mining.changes import Change, DiffTooLarge, FileChange, read_change
from evalkit.persona.mining.drops import Drop
from evalkit.persona.mining.history import History, Node
from evalkit.persona.mining.product import is_code, is_product
from evalkit.persona.mining.repository import Repository
from evalkit.store.git import git

FIX_LINES = 30
CULPRIT_LINES = 1000
CULPRIT_SECONDS = 365 * 24 * 3600
CULPRIT_COMMITS = 5000  # how far back blame looks, so that its cost is bounded in a busy repository too

_SIMILAR = 0.6  # the share of tokens from which one line is taken for an edit of another
_LINE_TOKENS = 200
_TOKEN = re.compile(r"\w+|\S")
_BLAMED = re.compile(rb"^([0-9a-f]{40,64}) \d+ \d+ \d+$", re.MULTILINE)

_Tokens = tuple[str, ...]


class _Removal(NamedTuple):
    """A line of code that the fix removes, and the lines that it puts there."""

    number: int
    line: _Tokens
    replacements: Sequence[_Tokens]


def blame(repository: Repository, history: History, fix: Node, repair: Change) -> tuple[Node, Change] | Drop:
    """Return the commit that wrote what the fix changes, with its diff, or the reason why none is sure."""
    files = [file for file in repair if is_product(file.path) and file.patch]
    if not files:
        return Drop.BLAME_NO_PRODUCT_CODE
    if _size(files) > FIX_LINES:
        return Drop.BLAME_LARGE_FIX
    removals = {file.old_path: found for file in files if (found := list(_removals(file)))}
    if not removals:
        return Drop.BLAME_NO_LINES

    oldest = max(fix.committed - CULPRIT_SECONDS, history.time_before(fix, CULPRIT_COMMITS))
    blamed = set[str]()
    for path, lines in removals.items():
        ranges = (f"-L{line.number},{line.number}" for line in lines)
        asked = (
            "blame",
            "--incremental",
            "-w",
            "-M",
            f"--max-age={oldest}",
            *ranges,
            fix.parents[0],
            "--",
            path,
        )
        blamed.update(commit.decode() for commit in _BLAMED.findall(git(repository.ours, *asked)))
        if len(blamed) > 1:
            return Drop.BLAME_SEVERAL_COMMITS
    culprit = history.by_id[blamed.pop()]
    if culprit.committed < oldest:  # blame stopped here, so the line may be older still
        return Drop.BLAME_OLD_CULPRIT
    if len(culprit.parents) != 1:
        return Drop.BLAME_LARGE_CULPRIT
    try:
        change = read_change(repository, culprit.parents[0], culprit.id)
    except DiffTooLarge:
        return Drop.BLAME_LARGE_CULPRIT
    if _size(change) > CULPRIT_LINES:
        return Drop.BLAME_LARGE_CULPRIT
    before = list(dict.fromkeys(_tokens(line) for file in change for line in file.lines("-")))
    if not any(_wrote(line, before) for lines in removals.values() for line in lines):
        return Drop.BLAME_NOT_WRITTEN
    return culprit, change


def _size(change: Change) -> int:
    return sum(len(file.lines("+-")) for file in change)


def _removals(file: FileChange) -> Iterator[_Removal]:
    """Yield the lines of code that a file's patch removes. One that is only indented anew does not count."""
    for hunk in file.hunks():
        for _, group in groupby(hunk, key=lambda row: row.text.startswith(" ")):
            block = list(group)
            added = [_tokens(row.text[1:]) for row in block if row.text.startswith("+")]
            for row in block:
                if row.text.startswith("-") and is_code(row.text[1:]):
                    yield _Removal(row.old, _tokens(row.text[1:]), added)


def _wrote(removal: _Removal, before: Sequence[_Tokens]) -> bool:
    """Return whether the culprit wrote the part of a line that the fix changes.

    `before` holds the lines that the culprit removed. If none is like this line, the whole line is its own.
    """
    if (earlier := _most_like(removal.line, before)) is None:
        return True
    later = _most_like(removal.line, removal.replacements)
    if later is None or later == removal.line:
        return False
    return bool(_edited(removal.line, earlier) & _edited(removal.line, later))


def _most_like(line: _Tokens, others: Sequence[_Tokens]) -> _Tokens | None:
    matcher, best, most = SequenceMatcher(b=line, autojunk=False), None, _SIMILAR
    for other in others:
        matcher.set_seq1(other)
        if matcher.real_quick_ratio() > most and matcher.quick_ratio() > most and matcher.ratio() > most:
            best, most = other, matcher.ratio()
    return best


def _edited(line: _Tokens, other: _Tokens) -> set[int]:
    """Return where `line` differs from `other`. Token n has the place 2n + 1, between those of its gaps."""
    edits = SequenceMatcher(a=line, b=other, autojunk=False).get_opcodes()
    return {at for kind, start, end, _, _ in edits if kind != "equal" for at in range(2 * start, 2 * end + 1)}


def _tokens(line: str) -> _Tokens:
    return tuple(_TOKEN.findall(line)[:_LINE_TOKENS])
