import json

import pytest

from evalkit.persona.records.diffs import cut_at, span_of, without_preamble
from tests.support.machine import shared_data

PATCH = "@@ -3,3 +3,3 @@ def f():\n a\n-b\n\\ No newline at end of file\n+c\n\n@@ -20 +20,2 @@\n d\n+e\n"


@pytest.mark.parametrize(
    ("line", "side", "last"),
    [(3, "RIGHT", " a"), (4, "RIGHT", "+c"), (4, "LEFT", "-b"), (5, "RIGHT", ""), (21, "RIGHT", "+e")],
)
def test_a_cut_ends_at_the_line_of_its_side(line, side, last):
    cut = cut_at(PATCH, line, side).split("\n")
    assert (cut[0].startswith("@@ -20" if line > 9 else "@@ -3"), cut[-1]) == (True, last)


@pytest.mark.parametrize(("line", "side"), [(2, "RIGHT"), (6, "RIGHT"), (22, "RIGHT"), (21, "LEFT")])
def test_a_line_outside_the_hunks_has_no_cut(line, side):
    assert cut_at(PATCH, line, side) is None


def test_git_s_own_preamble_is_dropped():
    assert without_preamble(f"diff --git a/f b/f\nindex 1..2\n--- a/f\n+++ b/f\n{PATCH}") == PATCH
    assert without_preamble("diff --git a/f b/f\nBinary files differ\n") == ""


def test_a_cut_ends_where_github_s_own_hunks_end():
    ends = [
        (cut_at(file["patch"], comment["line"], comment["side"]), comment["diff_hunk"])
        for line in shared_data("pulls/secp256k1.jsonl").read_bytes().splitlines()
        for comment in json.loads(line)["comments"]
        for revision in json.loads(line)["revisions"]
        for file in revision["files"]
        if (revision["commit"], file["filename"]) == (comment["commit"], comment["path"])
    ]
    assert len(ends) >= 24
    assert [cut.rpartition("\n")[2] for cut, _ in ends] == [hunk.rpartition("\n")[2] for _, hunk in ends]


@pytest.mark.parametrize(
    ("lines", "side", "span"),
    [(1, "RIGHT", 1), (2, "RIGHT", 3), (3, "RIGHT", 4), (9, "RIGHT", 4), (2, "LEFT", 4)],
)
def test_a_span_takes_in_the_other_side_s_lines_between(lines, side, span):
    assert span_of("@@ -1,2 +1,3 @@\n a\n+b\n-c\n+d", lines, side) == span
