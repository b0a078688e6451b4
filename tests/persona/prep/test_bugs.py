"""What prep makes of a bug, and how a twin's files come from its culprit's."""

import difflib
from random import Random

import pytest

from evalkit.persona.prep.bugs import CHANGE_CHARS, FIX_CHARS
from evalkit.persona.prep.repairs import Repair
from evalkit.persona.prep.whole_pull import blind_whole_pull
from evalkit.persona.records.jobs import Purpose
from evalkit.persona.sources.pulls import Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from tests.support.bugs import change, commit_id, files
from tests.support.whole import added


def blinded(line):
    return blind_whole_pull(Pull.model_validate(line), ReviewerFilter(), Purpose(task="pr"))


@pytest.mark.parametrize(
    "place",
    [
        {"path": None, "line": None},
        {"path": "src/other.py"},
        {"line": 900},
        {"commit": None},
        {"reviewer": "dave"},
    ],
)
def test_a_bug_counts_wherever_it_lies_and_whoever_fixed_it(place):
    [truth] = blinded(change(1, **place) | {"author": "dave"}).truths
    assert (truth.pr, truth.place.in_diff, truth.bug.change_lines) == (commit_id(1)[:12], True, 3)
    assert "+flaw_1()" in truth.bug.change


def test_a_twin_takes_its_culprits_order_of_files_and_line_ends():
    untidy = [file | {"patch": f"--- a/x\n+++ b/x\n{file['patch']}\n"} for file in reversed(files(1, "fine"))]
    found = blinded(change(1, repaired=untidy))
    assert found.twins[0].text == found.diffs[0].text.replace("flaw", "fine")


@pytest.mark.parametrize(
    "changes",
    [
        {"repaired": None},
        {"repaired": []},
        {"repaired": files(1, "flaw")},
        {"repaired": [*files(1, "fine"), {"filename": "tests/test_m1.py", "patch": added(1)}]},
        {"substantive": False},
    ],
)
def test_a_twin_that_could_not_serve_is_none(changes):
    assert blinded(change(1, **changes)).twins == []


def test_the_fix_and_the_twin_get_the_culprits_stand_ins():
    line = change(1, fix_patch="@@ -1 +1 @@\n-flaw_1()\n+acme.fine_1()", repaired=files(1, "acme.fine"))
    found = blinded(line)
    stand_in = found.truths[0].bug.fix_patch.rpartition("+")[2]
    assert "acme" not in stand_in
    assert f"+{stand_in}" in found.twins[0].text


def test_of_a_large_change_the_judge_sees_the_bugs_own_place_and_of_a_large_fix_the_start():
    line = change(1, line=9000, fix_patch=added(5000, "mend"), repaired=None)
    line["revisions"][0]["files"] = [
        {"filename": "a.py", "patch": added(9000, "other")},
        {"filename": "src/m1.py", "patch": added(20_000)},
    ]
    bug = blinded(line).truths[0].bug
    assert "+value_9000 = " in bug.change
    assert len(bug.change) < CHANGE_CHARS + 200
    assert "+mend_1 = " in bug.fix_patch
    assert len(bug.fix_patch) < FIX_CHARS + 200


def patch_between(old, new):
    rows = list(difflib.unified_diff(old.splitlines(keepends=True), new.splitlines(keepends=True)))[2:]
    return "".join(row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def test_a_repair_turns_the_culprits_file_into_the_twins_exactly():
    random = Random(1)

    def version(lines):
        kept = [random.choice([line] * 8 + ["", f"{line}new é\r\n", "\n"]) for line in lines]
        return "".join(kept) + random.choice(["", "", "last"])

    for _ in range(300):
        lines = [f"line {n}\n" for n in range(random.randrange(30))]
        parent, culprit, twin = version(lines), version(lines), version(lines)
        repair = Repair(path="a", culprit=patch_between(parent, culprit), twin=patch_between(parent, twin))
        assert repair.applied_to(culprit.encode()) == twin.encode()


def test_a_repair_that_does_not_fit_gives_no_file():
    assert (
        Repair(path="a", culprit="@@ -1 +1 @@\n-a\n+b", twin="@@ -1 +1 @@\n-a\n+c").applied_to(b"x\n") is None
    )
