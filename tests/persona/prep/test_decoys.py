from collections import Counter
from random import Random
from statistics import median

import pytest

from evalkit.persona.records.blind import read_blind
from tests.support.github import COMMIT, EVALUATION_SET, REAL_REPO, REAL_REVIEWER, comment
from tests.support.real_pulls import FILES, blinded
from tests.support.tells import aucs


def hunk(start, *lines):
    return "\n".join([f"@@ -{start},6 +{start},9 @@ def f{start}():", *lines])


def decoys_for(prepare, github, tmp_path, comments, diffs):
    github.add_pull("acme/api", 12, comments, diffs=diffs)
    prepare(12)
    return read_blind(tmp_path / "blind/api-12.hunks.jsonl").decoys


def test_decoys_have_the_form_of_the_commented_hunks(prepare, github, tmp_path):
    random, patches, comments = Random(0), {}, []
    for file in range(40):
        hunks = [
            hunk(
                100 * n,
                " a",
                " b",
                " c",
                *(random.choice(["+x", "+y", "-z", "+}", "+"]) for _ in range(size)),
            )
            for n, size in enumerate(random.choices([4, 10, 30, 120], k=5), 1)
        ]
        patches[f"f{file}.c"] = "\n".join(hunks)
        lines = hunks[0].split("\n")
        ends = [end for end, line in enumerate(lines, 1) if line in ("+x", "+y") or end % 9 == 4]
        comments.append(comment("alice", "Hm.", f"f{file}.c", "\n".join(lines[: random.choice(ends)])))
    decoys = decoys_for(prepare, github, tmp_path, comments, {COMMIT: patches})

    real, cut = [one["diff_hunk"] for one in comments], [decoy.diff_hunk for decoy in decoys]
    assert len({(decoy.path, decoy.diff_hunk.split("\n")[0]) for decoy in decoys}) == 40
    for decoy in decoys:
        assert decoy.diff_hunk.startswith("@@ -")
        assert not decoy.diff_hunk.startswith("@@ -100,")
        assert f"{decoy.diff_hunk}\n" in f"{patches[decoy.path]}\n"

    def endings(hunks):
        return Counter((line[0], line[1:].isalpha()) for line in (text.split("\n")[-1] for text in hunks))

    assert endings(cut) == endings(real)
    lengths = [sorted(text.count("\n") for text in hunks) for hunks in (real, cut)]
    ratios = [ours / theirs for theirs, ours in zip(*lengths, strict=True)]
    assert 0.95 < median(ratios) < 1.05
    assert 0.75 < min(ratios) <= max(ratios) < 1.33


def test_code_that_anyone_commented_on_at_any_revision_is_no_decoy(prepare, github, tmp_path):
    mine, bobs, moved, free = (hunk(10 * n, " a", f"+distinct_line_{n}()") for n in (1, 2, 3, 4))
    comments = [
        *(comment("alice", "Hm.", "a.c", mine) for _ in range(5)),
        comment("bob", "Hm.", "a.c", hunk(21, "+since changed"), commit="older"),
        comment("bob", "Hm.", "a.c", hunk(900, "+distinct_line_3()"), commit="rebased"),
        comment("bob", "On the whole file.", "b.c", ""),
    ]
    diffs = {COMMIT: {"a.c": "\n".join([mine, bobs, moved, free]), "b.c": free}}
    decoys = decoys_for(prepare, github, tmp_path, comments, diffs)
    assert [(decoy.path, decoy.diff_hunk) for decoy in decoys] == [("a.c", free)]


def test_a_decoy_never_shows_what_changed_after_the_first_comment(prepare, github, tmp_path):
    mine, steady = hunk(10, "+one"), hunk(50, "+steady")
    comments = [comment("alice", "Test it.", "a.c", mine, commit=commit) for commit in ("one", "two", "two")]
    diffs = {"one": {"a.c": f"{mine}\n{steady}"}, "two": {"a.c": f"{mine}\n{steady}", "t.c": hunk(1, "+fix")}}
    assert [decoy.diff_hunk for decoy in decoys_for(prepare, github, tmp_path, comments, diffs)] == [steady]


def test_a_comment_on_a_whole_file_gets_a_decoy_as_empty_as_its_hunk(prepare, github, tmp_path):
    diffs = {COMMIT: {"a.c": hunk(1, "+a"), "b.c": hunk(1, "+b")}}
    [decoy] = decoys_for(prepare, github, tmp_path, [comment("alice", "Why?", "a.c", "")], diffs)
    assert (decoy.path, decoy.diff_hunk) == ("b.c", "")


def test_in_a_new_file_a_decoy_ends_before_the_comment_and_has_its_span(prepare, github, tmp_path):
    lines = ["@@ -0,0 +1,40 @@", *(f"+step_{n}()" for n in range(1, 41))]
    real = comment("alice", "Hm.", "new.c", "\n".join(lines[:31]), original_start_line=28, original_line=30)
    [decoy] = decoys_for(prepare, github, tmp_path, [real], {COMMIT: {"new.c": "\n".join(lines)}})
    assert (decoy.diff_hunk, decoy.span) == ("\n".join(lines[:25]), 3)


def test_a_comment_whose_commit_is_gone_gets_a_decoy_without_context(prepare, github, tmp_path):
    comments = [comment("alice", "Hm.", f"{at}.c", hunk(1, "+a"), commit=at) for at in (COMMIT, "gone")]
    patches = {f"{name}.c": hunk(1, f"+{name[0]}") for name in (COMMIT, "x", "y")}
    assert len(decoys_for(prepare, github, tmp_path, comments, {COMMIT: patches})) == 2
    [revision] = read_blind(tmp_path / "blind/api-12.hunks.jsonl").revisions
    assert (len(revision.ids), len(revision.decoy_ids)) == (1, 1)


@pytest.mark.slow
def test_on_real_pull_requests_no_feature_tells_a_decoy():
    found, covered = aucs(one.blind for name in FILES for one in blinded(name))
    assert {name: auc for name, auc in found.items() if not 0.4 <= auc <= 0.6} == {}
    assert covered >= 0.8


@pytest.mark.slow
def test_nor_does_one_where_force_pushes_have_removed_every_commit(prepare, github, tmp_path):
    github.add_real_data()
    pulls = prepare(*EVALUATION_SET, 831, 1000, 1058, repo=REAL_REPO, reviewer=REAL_REVIEWER).pulls
    found, covered = aucs(read_blind(tmp_path / "blind" / f"{pull.stem}.hunks.jsonl") for pull in pulls)
    assert {name: auc for name, auc in found.items() if not 0.4 <= auc <= 0.6} == {}
    assert covered >= 0.6
