import pytest

from evalkit.persona.records.findings import Changes, Finding, FindingLimits, within_budget
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.records.printed_paths import Repository

PATCH = "@@ -10,3 +10,3 @@\n same\n-old\n+new\n same"
CHANGES = Changes([FilePatch(path=path, patch=PATCH) for path in ("a.py", "src/a.py", "b/c d.py", "é.py")])


@pytest.mark.parametrize(
    ("printed", "meant"),
    [
        ("./src/a.py", "src/a.py"),
        ("a/src/a.py", "src/a.py"),
        ("b/a.py", "a.py"),
        ("b/c d.py", "b/c d.py"),
        ("b/b/c d.py", "b/c d.py"),
        ("/tmp/x/src/a.py", "src/a.py"),
        ("/tmp/x/a.py", "a.py"),
        ("file:///w/b/c%20d.py", "b/c d.py"),
        ("file:///C:/w/src/a.py", "src/a.py"),
        ("src\\a.py", "src/a.py"),
        ("file:///w/e%CC%81.py", "é.py"),
        ("tests/a.py", "tests/a.py"),
        ("/tmp/data.py", "/tmp/data.py"),
    ],
)
def test_a_path_is_the_diff_s_only_where_it_names_that_file(printed, meant):
    assert CHANGES.named(printed) == meant


def test_only_changed_drops_findings_before_the_budget_is_spent():
    places = [("a.py", 10), ("other.py", 11), ("b/a.py", 11), ("a.py", None), (None, None), ("a.py", 11)]
    findings = [Finding(path=path, line=line, body="x") for path, line in places]
    kept, left_out = within_budget(findings, CHANGES, FindingLimits(max_findings=3, only_changed=True))
    assert [(one.path, one.line) for one in kept] == [("a.py", 11), ("a.py", None), (None, None)]
    assert left_out == {"off_changed_lines": 2, "over_budget": 1}
    assert CHANGES.touch(Finding(path="a.py", line=2, end_line=11, body="x"))


CHANGED = "conftest.py", "api/store/load.py", "api/main.py", "web/main.py", "kiln/cli.py"


def placed(*paths, tree=(), **known):
    repository = Repository(lambda: tree, "kiln".__eq__, **known)
    changes = Changes([FilePatch(path=path, patch=PATCH) for path in CHANGED], repository=repository)
    kept, _ = within_budget([Finding(path=path, body="x") for path in paths], changes, FindingLimits())
    return [finding.path if finding.path in CHANGED else None for finding in kept]


@pytest.mark.parametrize(
    ("printed", "meant"),
    [
        ("load.py", "api/store/load.py"),
        ("./store/load.py", "api/store/load.py"),
        ("../store/load.py", "api/store/load.py"),
        ("kiln/api/main.py", "api/main.py"),
        ("repo/api/main.py", "api/main.py"),
        ("oad.py", None),
        ("main.py", None),
        ("/home/dev/kiln/conftest.py", "conftest.py"),
        ("/home/dev/kiln/tests/conftest.py", None),
        ("/home/dev/kiln/kiln/cli.py", "kiln/cli.py"),
        ("/ci/build/kiln/cli.py", "kiln/cli.py"),
        ("/home/runner/work/kiln/kiln/conftest.py", "conftest.py"),
        ("/tmp/evalkit-x1/repo/conftest.py", "conftest.py"),
        ("/tmp/evalkit-x1/repo/tests/conftest.py", None),
        ("/tmp/evalkit-x1/repo/load.py", None),
        ("/venv/lib/site-packages/numpy/conftest.py", None),
        ("https://github.com/ovenbird/kiln/blob/0abc/api/main.py", "api/main.py"),
    ],
)
def test_a_path_loses_its_root_or_gains_its_folders_only_where_that_is_certain(printed, meant):
    assert placed(printed) == [meant]


def test_a_file_of_the_tree_is_never_taken_for_a_changed_one_of_the_same_name():
    assert placed("load.py", "/x/y/tests/conftest.py", tree=["load.py", "tests/conftest.py"]) == [None, None]


def test_the_paths_of_one_answer_show_where_the_tool_was_run():
    assert placed("main.py", "store/load.py") == ["api/main.py", "api/store/load.py"]
    assert placed("store/load.py", "old.py", tree=["cli/store/load.py", "cli/old.py"]) == [None, None]
    assert placed("/ci/7/web/main.py", "/ci/7/tests/conftest.py") == ["web/main.py", None]


def test_a_path_that_is_known_to_be_whole_gains_no_folder():
    assert placed("load.py", has_short_paths=False) == [None]
