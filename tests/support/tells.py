"""What could tell a decoy from a commented hunk without reading it."""

import re
from bisect import bisect_left, bisect_right


def tells(hunk, context):
    """`context` is the revision that it is shown with, if any."""
    header, *lines = hunk.diff_hunk.split("\n")
    counts = re.match(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@(.*)", header)
    old_start, old, start, new = (int(number or 1) for number in counts.groups()[:4]) if counts else [0] * 4
    last, size = (lines or [""])[-1], len(lines) or 1
    paths = [file.path for file in context.files] if context else []
    return {
        "lines": len(lines),
        "characters": len(hunk.diff_hunk),
        "new file": header.startswith("@@ -0,0"),
        "old start": old_start,
        "start": start,
        "old count": old,
        "new count": new,
        "lines after the cut": new - sum(not line.startswith("-") for line in lines),
        "heading": bool(counts and counts[5].strip()),
        "added": sum(line.startswith("+") for line in lines) / size,
        "removed": sum(line.startswith("-") for line in lines) / size,
        "last is added": last.startswith("+"),
        "last is removed": last.startswith("-"),
        "last has words": any(map(str.isalnum, last)),
        "last's length": len(last),
        "last's indent": len(last[1:]) - len(last[1:].lstrip()),
        "last is a comment": last[1:].lstrip().startswith(("//", "#", "*", "/*")),
        "span": hunk.span,
        "has context": bool(context),
        "context's size": sum(len(file.patch) for file in context.files) if context else 0,
        "place in the context": paths.index(hunk.path) / len(paths) if hunk.path in paths else 0.5,
        "test file": "test" in hunk.path.lower(),
    }


def aucs(blinds):
    """For each tell, the chance that a commented hunk has more of it than a decoy."""
    real, decoys = [], []
    for blind in blinds:
        of_hunk = {id_: revision for revision in blind.revisions for id_ in revision.ids}
        of_decoy = {id_: revision for revision in blind.revisions for id_ in revision.decoy_ids}
        real += [tells(hunk, of_hunk.get(hunk.id)) for hunk in blind.hunks]
        decoys += [tells(decoy, of_decoy.get(decoy.id)) for decoy in blind.decoys]

    def auc(name):
        ours = sorted(decoy[name] for decoy in decoys)
        ranks = (bisect_left(ours, hunk[name]) + bisect_right(ours, hunk[name]) for hunk in real)
        return sum(ranks) / 2 / len(real) / len(ours)

    return {name: auc(name) for name in real[0]}, len(decoys) / len(real)
