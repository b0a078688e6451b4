"""change.diff and the fresh repository, held to git itself."""

import pytest

from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.whole.change_files import git_diff
from evalkit.store.git import git
from evalkit.store.trees import File, open_checkouts, open_trees
from tests.support.repos import Repo

LONG = "".join(f"line {number}\n" for number in range(30))
# For each path, its text before and after. None means that it is absent.
CHANGES = {
    "new.py": (None, "a\nb\n"),
    "gone.py": ("a\n", None),
    "src/two hunks.py": (LONG, LONG.replace("line 2\n", "").replace("line 27", "other")),
    "no-end.txt": ("a\nb", "a\nc"),
    "crlf.txt": ("a\r\nb\r\n", "a\r\nc\r\n"),
    'odd "name"\t\\é.md': (None, "x\n"),
    "looks-like-a-diff.txt": ("-- a/x\n\nkept\n", "++ b/x\n\nkept\ndiff --git a b\n"),
    "top.py": ("b\n", "a\nb\n"),
}


def side(which):
    return {path: texts[which].encode() for path, texts in CHANGES.items() if texts[which] is not None}


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    """As GitHub gives them: from the first hunk on, with no last line end."""
    repo = Repo(tmp_path_factory.mktemp("source") / "repo")
    repo.commit(side(0))
    repo.commit(side(1) | {"gone.py": ""})

    def patch(path):
        shown = repo.git("--literal-pathspecs", "show", "--format=", "HEAD", "--", path).decode()
        return FilePatch(path=path, patch=shown[shown.index("\n@@") + 1 :].removesuffix("\n"))

    return list(map(patch, CHANGES))


def test_git_applies_the_diff_to_the_base(tmp_path, patches):
    repo = Repo(tmp_path / "repo")
    repo.commit(side(0))
    repo.git("checkout", "--force", "main")
    without_lines = [
        FilePatch(path="logo.png", patch=""),
        FilePatch(path="lib", patch="@@ -1 +1 @@\n-Subproject commit 1a\n+Subproject commit 2b"),
    ]
    repo.git("apply", stdin=git_diff([*patches, *without_lines]).encode())
    assert {path: (repo.path / path).read_bytes() for path in CHANGES if (repo.path / path).exists()} == side(
        1
    )


def test_a_hunk_that_was_cut_short_gets_true_counts():
    diff = git_diff([FilePatch(path="a.py", patch="@@ -4,7 +4,9 @@ def f():\n kept\n+added\n")])
    assert diff.endswith("+++ b/a.py\n@@ -4,1 +4,2 @@\n kept\n+added\n")


def checkouts_of(tmp_path, files):
    with open_trees(tmp_path / "trees.db") as store:
        tree = store.add(files)
    return tree, open_checkouts(tmp_path / "trees.db")


def files_at(folder, commit):
    names = git(folder, "ls-tree", "-rz", "--name-only", commit).decode().split("\0")[:-1]
    return {name: git(folder, "cat-file", "blob", f"{commit}:{name}") for name in names}


def test_the_fresh_repository_has_the_base_and_the_change_and_nothing_else(tmp_path, patches):
    same = {
        ".gitignore": b"*\n",
        ".gitattributes": b"* text=auto eol=lf\n",
        "run": b"#!/bin/sh\n",
        "to": b"run",
    }
    kinds = {"run": "program", "to": "link"}
    files = [File(path.encode(), kinds.get(path, "file"), text) for path, text in (side(1) | same).items()]
    tree, opened = checkouts_of(tmp_path, files)
    with opened as checkouts, checkouts.of(tree, git_diff(patches)) as folder, checkouts.of(tree) as plain:
        assert (files_at(folder, "main"), files_at(folder, "HEAD")) == (side(0) | same, side(1) | same)
        assert git(folder, "status", "--porcelain", "--ignored") == b""
        assert git(folder, "log", "--all", "--format=%s by %an") == b"Change by Author\nBase by Author\n"
        assert git(folder, "fsck", "--unreachable", "--no-reflogs") + git(folder, "remote") == b""
        assert not (plain / ".git").exists()


def test_a_file_that_the_diff_does_not_fit_leaves_the_others_their_change(tmp_path, patches):
    after = side(1) | {"top.py": b"This file was replaced by a note.\n"}
    tree, opened = checkouts_of(tmp_path, [File(path.encode(), "file", text) for path, text in after.items()])
    with opened as checkouts, checkouts.of(tree, git_diff(patches)) as folder:
        assert files_at(folder, "main") == side(0) | {"top.py": after["top.py"]}
