import pytest

from evalkit import limits
from evalkit.errors import EvalkitError
from tests.support.histories import BUGGY, DAY, FIXED, pairs


def test_a_line_holds_the_culprit_and_its_bug(repo, mined):
    repo.git("remote", "add", "origin", "https://ann:secret@example.com/acme/widgets.git")
    culprit = repo.add("Add a mean", {"stats.py": BUGGY})
    message = f"Divide by the count\n\nIt was one off.\n\nFixes: {culprit[:8]}\nAcked-by: C <c@example.com>"
    fix = repo.add(message, {"README.md": "Mean\n", "stats.py": FIXED}, by="Bo Chen")
    report, [line] = mined()
    [bug] = line.pop("comments")
    added = "@@ -0,0 +1,3 @@\n+def mean(values):\n+    total = sum(values)\n+    return total / "
    assert line == {
        "evalkit_version": 1,
        "repo": "acme/widgets",
        "change": culprit,
        "author": "Ann Lee",
        "title": "Add a mean",
        "created_at": "2024-01-03T00:00:00Z",
        "people": ["ann.lee", "Bo Chen", "bo.chen"],
        "revisions": [
            {"commit": culprit, "files": [{"filename": "stats.py", "patch": f"{added}(len(values) + 1)"}]}
        ],
    }
    assert bug.pop("fix_patch").startswith("diff --git a/stats.py b/stats.py\n--- a/stats.py\n")
    assert bug == {
        "origin": "bug",
        "body": "Divide by the count\n\nIt was one off.",
        "fix": fix,
        "created_at": "2024-01-04T00:00:00Z",
        "commit": culprit,
        "path": "stats.py",
        "line": 3,
        "evidence": "named",
        "repaired": [{"filename": "stats.py", "patch": f"{added}len(values)"}],
    }
    assert (report.commits, report.bugs, report.twins) == (3, 1, 1)
    assert report.by_evidence == {"named": 1, "revert": 0, "blame": 0}


def test_a_fix_may_have_two_culprits_and_a_culprit_two_fixes(repo, mined):
    first, second = (repo.add(f"Add {name}", {name: BUGGY}) for name in ("a.py", "b.py"))
    both = repo.add(f"Divide\n\nFixes: {first}\nFixes: {second}", {"a.py": FIXED, "b.py": FIXED})
    later = repo.add(f"Guard\n\nFixes: {first}", {"c.py": "guard()\n"})
    _, lines = mined()
    assert pairs(lines) == [(first, both), (first, later), (second, both)]
    assert "path" not in lines[0]["comments"][1]


@pytest.mark.parametrize("quoted", [' ("Add a\n mean")', " (Add a mean, 2024-01-02)", " Add a mean", None])
def test_a_rebased_culprit_is_found_by_its_subject(repo, mined, quoted):
    before_rebase = repo.add("Add a mean", {"stats.py": BUGGY}, branch="old")
    culprit = repo.add("Add a mean (#4)", {"stats.py": BUGGY})
    fix = repo.add(
        f"Divide\n\nFixes: {f'0123abcd{quoted}' if quoted else before_rebase}", {"stats.py": FIXED}
    )
    assert pairs(mined()[1]) == [(culprit, fix)]


def test_a_subject_that_several_commits_have_names_none(repo, mined):
    repo.bug()
    repo.add("Update", {"a.py": BUGGY})
    repo.add("Update", {"b.py": BUGGY})
    repo.add('Divide\n\nFixes: 0123abcd ("Update")', {"a.py": FIXED})
    assert mined()[0].dropped == {"unknown_culprit": 1}


def test_a_number_leads_to_a_squash_or_to_a_merge_s_whole_diff(repo, mined):
    squashed = repo.add("Add a (#1)", {"a.py": BUGGY})
    side = repo.add("Add b", {"b.py": BUGGY}, branch="side")
    side = repo.add("Add c", {"c.py": "c = 1\n"}, on=side, branch="side")
    repo.add("Add d", {"d.py": "d = 1\n"})
    merge = repo.add("Merge pull request #2 from ann/side", {"b.py": BUGGY, "c.py": "c = 1\n"}, merging=side)
    fixes = [repo.add(f"Regression from #{n}", {name: FIXED}) for n, name in ((1, "a.py"), (2, "b.py"))]
    repo.add("Undo\n\nBroken by https://example.com/other/project/pull/1", {"e.py": "e = 1\n"})
    _, lines = mined()
    assert pairs(lines) == list(zip((squashed, merge), fixes, strict=True))
    for files in (lines[1]["revisions"][0]["files"], lines[1]["comments"][0]["repaired"]):
        assert [file["filename"] for file in files] == ["b.py", "c.py"]


def test_the_root_may_be_a_culprit(repo, mined):
    repo.add(f"Say more\n\nFixes: {repo.root}", {"main.py": "print('started')\n"})
    [bug] = mined()[1][0]["comments"]
    assert bug["repaired"] == [{"filename": "main.py", "patch": "@@ -0,0 +1 @@\n+print('started')"}]


def test_a_revert_counts_only_with_a_defect_and_has_no_twin(repo, mined):
    for name, why in (("a.py", "Not before the release."), ("b.py", "It crashes on an empty list.")):
        culprit = repo.add(f"Add {name}", {name: BUGGY})
        fix = repo.add(f'Revert "Add {name}"\n\nThis reverts commit {culprit}.\n\n{why}', {name: None})
    report, lines = mined()
    assert pairs(lines) == [(culprit, fix)]
    assert (report.by_evidence["revert"], report.twins, report.dropped) == (
        1,
        0,
        {"revert_without_defect": 1},
    )


@pytest.mark.parametrize(
    ("subject", "tagged", "shipped"),
    [("Merge pull request #2 from ann/main", False, False), ("Merge branch 'side'", True, True),
     ("Merge branch 'stable'", False, True)],
)  # fmt: skip
def test_a_fix_that_was_merged_with_its_culprit_never_shipped(repo, mined, subject, tagged, shipped):
    repo.bug("other.py")
    culprit = repo.add("Add a mean", {"stats.py": BUGGY}, branch="side")
    fix = repo.add(f"Divide\n\nFixes: {culprit}", {"stats.py": FIXED}, on=culprit, branch="side")
    repo.add(subject, {"stats.py": FIXED}, merging=fix)
    if tagged:
        repo.git("-c", "user.name=A", "-c", "user.email=a@example.com", "tag", "-m", "One", "v1", culprit)
    report, lines = mined()
    assert ((culprit, fix) in pairs(lines)) is shipped
    assert report.dropped == ({} if shipped else {"never_shipped": 1})


def test_a_fix_that_was_rebased_in_with_its_culprit_never_shipped(repo, mined):
    repo.bug("other.py")
    repo.add("Add a mean", {"stats.py": BUGGY}, authored=repo.now + 1)
    repo.add("Fix the mean", {"stats.py": FIXED}, authored=repo.now - 3600, after=1)
    assert mined()[0].dropped == {"never_shipped": 1}


@pytest.mark.parametrize("adapted", [False, True])
def test_of_a_fix_and_its_cherry_pick_the_first_stays(repo, mined, adapted):
    culprit, fix = repo.bug()
    subject, text = ("Divide by the count", f"{FIXED}x = 1\n") if adapted else ("Backport", FIXED)
    copy = repo.add(
        f"{subject}\n\nFixes: {culprit}", {"stats.py": text}, on=culprit, branch="old", authored=repo.now
    )
    repo.add(f"Merge old\n\nFixes: {culprit}", {}, merging=copy)
    report, lines = mined()
    assert (pairs(lines), report.dropped) == ([(culprit, fix)], {"duplicate": 2})


def test_since_holds_for_the_day_on_which_the_culprit_was_written(repo, mined):
    old = repo.add("Add a", {"a.py": BUGGY})
    rebased = repo.add("Add b", {"b.py": BUGGY}, authored=repo.now, after=40 * DAY)
    repo.add("Fix a", {"a.py": FIXED})
    repo.add(f"Divide\n\nFixes: {old}\nFixes: {rebased}", {"b.py": FIXED})
    new = repo.bug()
    report, lines = mined(since="2024-02-01")
    assert (pairs(lines), report.dropped) == ([new], {"before_since": 3})
    with pytest.raises(EvalkitError, match="earlier --since"):
        mined(since="2030-01-01")


def test_a_named_culprit_stays_whatever_its_size_up_to_the_limit(repo, mined, monkeypatch):
    small = repo.bug()
    culprit = repo.add("Add much", {"big.py": "".join(f"x{n} = {n}\n" for n in range(5000))})
    fix = repo.add(f"Rewrite\n\nFixes: {culprit}", {"big.py": "y = 1\n"})
    _, lines = mined()
    assert pairs(lines) == [small, (culprit, fix)]
    assert lines[1]["comments"][0]["fix_patch"].endswith("\n(The rest of the fix is left out.)\n")
    monkeypatch.setattr(limits, "MINED_DIFF_BYTES", 10_000)
    assert mined()[0].dropped == {"over_limit": 1}


def test_a_place_is_found_after_the_file_moved_and_where_the_fix_only_adds(repo, mined):
    culprit = repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add("Move it", {"stats.py": None, "lib/mean.py": f"import math\n\n{BUGGY}"})
    guarded = BUGGY.replace("    return", "    assert values\n    return")
    repo.add(f"Guard\n\nFixes: {culprit}", {"lib/mean.py": f"import math\n\n{guarded}"})
    [bug] = mined()[1][0]["comments"]
    assert bug["path"] == "stats.py"
    assert bug["line"] in (2, 3)
