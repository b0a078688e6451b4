import json

import pytest

from evalkit.persona.prep import zone
from evalkit.persona.prep.blinding import blind_pull
from evalkit.persona.records.diffs import hunk_header, rows, shortened
from evalkit.persona.records.jobs import PrepJob
from evalkit.persona.settings import PrepSettings
from evalkit.persona.sources.placing import place
from evalkit.persona.sources.pulls import Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter
from tests.support.datasets import PATCH, pull, remark, write_dataset

HUNK = "@@ -1,2 +1,4 @@\n def load(path):\n+    file = open(path)"
BEFORE_THE_FIX = "@@ -1,2 +1,3 @@\n def load(path):\n+    rows = parse(open(path))"


def blinded(*comments, context="pr", **changes):
    return blind_pull(Pull.model_validate(pull(comments=comments, **changes)), ReviewerFilter(), context)


def new_file(lines, *commented, **more):
    patch = f"@@ -0,0 +1,{lines} @@\n" + "\n".join(f"+value_{n} = load({n})" for n in range(1, lines + 1))
    revisions = [{"commit": "c1", "files": [{"filename": "src/load.py", "patch": patch}]}]
    return patch, blinded(*(remark(line=line, **more) for line in commented), revisions=revisions).blind


@pytest.mark.parametrize(
    ("commit", "hunk", "placed"),
    [
        (None, HUNK, "c1"),
        (None, f"{PATCH}\n", "c1"),
        (None, BEFORE_THE_FIX, None),
        ("c1", BEFORE_THE_FIX, None),
        ("c1", HUNK.replace("-1,2", "-7,3"), "c1"),  # its base has moved
    ],
)
def test_the_only_revision_is_withheld_if_the_comment_saw_other_code(commit, hunk, placed):
    given = Pull.model_validate(pull(comments=[remark(commit=commit, diff_hunk=hunk)]))
    assert place(given, given.comments[0]).comment.commit == placed


@pytest.mark.parametrize(
    "changes",
    [
        {"path": "/PATCHSET_LEVEL", "line": None},
        {"path": "/COMMIT_MSG", "diff_hunk": "@@ -0,0 +1 @@\n+Subject"},
        {"path": "/MERGE_LIST"},
        {"commit": "gone", "diff_hunk": "@@ -1,2 +1,4 @@\n"},
    ],
)
def test_a_comment_without_code_is_left_out_and_counted(changes):
    manifest = blinded(remark(), remark(**changes)).manifest
    assert (manifest.comments, len(manifest.faults)) == (1, 1)


def test_a_comment_on_a_whole_file_is_shown_that_file_where_no_context_does():
    assert blinded(remark(line=None)).blind.hunks[0].diff_hunk == ""
    (hunk,) = blinded(remark(line=None), context="hunk").blind.hunks
    assert (hunk.diff_hunk, hunk.span) == (PATCH, 4)


def test_hunks_and_decoys_far_down_a_file_are_bounded_and_keep_their_numbers():
    _, blind = new_file(20_000, 19_000, start_line=18_998)
    assert hunk_header(blind.hunks[0].diff_hunk).text == "@@ -0,0 +18801,200 @@"
    for hunk in (blind.hunks[0], blind.decoys[0]):
        assert (hunk.diff_hunk.count("\n"), hunk.span) == (200, 3)
        assert all(row.text.startswith(f"+value_{row.new} ") for row in rows(hunk.diff_hunk))


def test_a_small_hunk_and_a_given_one_stay_as_they_are():
    patch, blind = new_file(900, 500)
    assert blind.hunks[0].diff_hunk == "\n".join(patch.split("\n")[:501])
    assert new_file(900, 900, diff_hunk=patch)[1].hunks[0].diff_hunk == patch


def test_a_shortened_hunk_counts_both_sides_and_keeps_a_long_span():
    hunk = "@@ -10,600 +20,600 @@ def f():" + "\n same\n-old\n+new" * 300
    assert hunk_header(shortened(hunk)).text == "@@ -477,133 +487,133 @@"
    assert shortened(hunk, 300).count("\n") == 300


def test_a_huge_line_is_cut_between_words():
    assert shortened("@@ -0,0 +1 @@\n+" + "widgets " * 300_000).endswith(" widgets …")


@pytest.mark.parametrize(("hunk", "reused"), [(HUNK, True), (BEFORE_THE_FIX, False)])
def test_an_earlier_release_s_files_are_prepared_again_only_if_they_showed_the_fix(tmp_path, hunk, reused):
    revisions = [{"commit": "abc1234", "files": [{"filename": "src/load.py", "patch": PATCH}]}]
    dataset = write_dataset(
        tmp_path, pull(comments=[remark(commit=None, diff_hunk=hunk)], revisions=revisions)
    )
    job = PrepJob(settings=PrepSettings(dataset=dataset, outdir=tmp_path))
    zone.run(job)
    manifest = tmp_path / "truth/widgets-12.prep.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"commit_ids": None}))
    assert zone.run(job).pulls[0].reused == reused
    assert json.loads(manifest.read_text())["commit_ids"] == ["abc1234"]
