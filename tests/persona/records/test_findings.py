import pytest

from evalkit.persona.records.findings import Changes, Finding, FindingLimits, within_budget
from evalkit.persona.records.lines import FilePatch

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
