"""Finding prepared files whose code an earlier release changed, by replacing names such as `max` in it."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalkit.persona.prep.scrub.everyday import is_ordinary
from evalkit.persona.prep.scrub.files import is_binary
from evalkit.persona.prep.scrub.names import Names, project_words
from evalkit.persona.prep.scrub.regions import CODE, TEXT, Syntax, regions
from evalkit.persona.prep.scrub.roles import Roles
from evalkit.persona.records.blind import read_blind, read_diffs, read_trees
from evalkit.persona.records.layout import task_of, tree_store_of, trees_of
from evalkit.persona.records.stand_ins import word_for
from evalkit.store.trees import open_trees

# A stand-in in a string is right in a link, a mention or a credit.
_RIGHT_AFTER = re.compile(r"(?i)(?:(?:://|git@)\S*|@|(?:author|copyright|maintainer).*)$")


def changed_code(blind: Path, names: Names, *, with_trees: bool) -> bool:
    """Return whether a path or code holds the stand-in of a name that today's rules leave there."""
    roles = Roles(names)
    kept = {*project_words(names), *names.people, *names.words} - roles.project - roles.people
    stand_ins = {word_for(name).lower() for name in kept if not is_ordinary(name)}
    if not stand_ins:
        return False
    found = re.compile("|".join(sorted(stand_ins)), re.IGNORECASE)
    return any(
        found.search(path) or any(_is_in_code(found, line, Syntax.of(path)) for line in text.split("\n"))
        for path, text in _shown(blind, with_trees=with_trees)
    )


def _is_in_code(stand_ins: re.Pattern[str], line: str, syntax: Syntax) -> bool:
    starts = [found.start() for found in stand_ins.finditer(line)]
    marks = regions(line, syntax) if starts else ""
    return any(
        marks[at] == CODE or (marks[at] != TEXT and not _RIGHT_AFTER.search(line[max(0, at - 200) : at]))
        for at in starts
    )


def _shown(blind: Path, *, with_trees: bool) -> Iterator[tuple[str, str]]:
    """Yield the path and the code of all that a reviewer is shown."""
    if task_of(blind).has_findings:
        patches = [(file.path, file.patch) for diff in read_diffs(blind) for file in diff.files]
    else:
        shown = read_blind(blind)
        patches = [(hunk.path, hunk.diff_hunk) for hunk in (*shown.hunks, *shown.decoys)]
        patches += [(file.path, file.patch) for revision in shown.revisions for file in revision.files]
    yield from ((path, re.sub(r"(?m)^[+ -]", "", patch)) for path, patch in patches)
    if with_trees and trees_of(blind).exists() and tree_store_of(blind).exists():
        with open_trees(tree_store_of(blind)) as store:
            for file in (file for line in read_trees(blind).lines for file in store.files(line.tree)):
                text = b"" if is_binary(file.content) else file.content
                yield file.path.decode(errors="replace"), text.decode(errors="replace")
