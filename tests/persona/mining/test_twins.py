import subprocess

import pytest

from evalkit.persona.mining import miner
from tests.support.histories import BUGGY, FIXED
from tests.support.repos import Link


def test_a_twin_differs_only_in_product_code(repo, mined):
    culprit = repo.add("Add a mean", {"CHANGES": "Mean\n", "stats.py": BUGGY, "tests/a.py": "one()\n"})
    repo.add("Release", {"CHANGES": "1.0\n"})
    more = {"CHANGES": "1.1\n", "tests/a.py": "two()\n", "tests/b.py": "new()\n"}
    repo.add(f"Divide\n\nFixes: {culprit}", {"stats.py": FIXED, **more})
    [line] = mined()[1]
    files, twin = line["revisions"][0]["files"], line["comments"][0]["repaired"]
    assert [file["filename"] for file in twin] == ["CHANGES", "stats.py", "tests/a.py"]
    assert [ours == theirs for ours, theirs in zip(files, twin, strict=True)] == [True, False, True]


def test_patches_are_exact_so_the_twin_s_files_can_be_rebuilt(repo, mined, tmp_path):
    def text(word):
        lines = [f"line {n}\x0c\u2028é\r\n" for n in range(20)]
        return "".join([*lines[:9], f"diff --git {word}\r\n", *lines[9:], f"@@ {word}"])

    name = '-odd "é"\t*.py'
    repo.add("Begin", {"old.py": text("old"), "link": "x\n"})
    culprit = repo.add("Move", {"old.py": None, name: text("bad"), "link": Link("y"), "logo.bin": b"\0\1"})
    repo.add(f"Mend\n\nFixes: {culprit}", {name: text("good")})
    [line] = mined()[1]
    files, twin = line["revisions"][0]["files"], line["comments"][0]["repaired"]
    assert [(file["filename"], bool(file["patch"])) for file in twin] == [
        (name, True),
        ("link", True),
        ("logo.bin", False),
    ]
    (rebuilt := tmp_path / "file").write_bytes(text("bad").encode())
    for flags, [file, *_] in ((["-R"], files), ([], twin)):
        patch = f"--- a/file\n+++ b/file\n{file['patch']}\n".encode()
        subprocess.run(["git", "apply", *flags], input=patch, cwd=tmp_path, check=True, capture_output=True)
    assert rebuilt.read_bytes() == text("good").encode()


@pytest.mark.parametrize(
    ("between", "fix", "why"),
    [
        ({}, {"docs/mean.md": "Mean\n"}, "no_product_code"),
        ({"stats.py": BUGGY.replace("+ 1", "+ 2")}, {"stats.py": FIXED}, "conflict"),
        ({}, {"stats.py": FIXED, "new.py": "x = 1\n"}, "other_files"),
        ({}, {"stats.py": FIXED, "main.py": "x = 1\n"}, "other_files"),
        ({"new.py": "x = 1\n"}, {"new.py": None}, "unchanged"),
        ({}, {"stats.py": f"{FIXED}# Fixes the bug in #12\n"}, "telling_comment"),
        ({}, {"stats.py": FIXED.encode() + b"x = '\xe9'\n"}, "not_text"),
    ],
)
def test_a_bug_stays_where_it_can_have_no_twin(repo, mined, between, fix, why):
    culprit = repo.add("Add a mean", {"stats.py": BUGGY})
    repo.add("Go on", between)
    repo.add(f"Divide\n\nFixes: {culprit}", fix)
    report, [line] = mined()
    assert (report.twins, report.without_twin) == (0, {why: 1})
    assert "repaired" not in line["comments"][0]


def test_twins_never_make_a_line_too_long_to_read(repo, mined, monkeypatch):
    culprit, _ = repo.bug()
    repo.add(f"Name it\n\nFixes: {culprit}", {"stats.py": FIXED.replace("mean", "average")})
    assert mined()[0].twins == 2
    monkeypatch.setattr(miner, "_TWINS_CHARS", 150)
    report, [line] = mined()
    assert report.without_twin == {"over_limit": 1}
    assert ["repaired" in bug for bug in line["comments"]] == [True, False]
