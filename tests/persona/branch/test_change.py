"""What counts as a clone's change, and that reading it has no effect on the clone."""

import os
import shutil

import pytest

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.persona.branch.change import open_change
from tests.support.work_trees import WorkTree, on_a_branch

LONG = "".join(f"value_{number} = {number}\n" for number in range(30))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


class Seen:
    def __init__(self, tree, base=None, staged=False, folder=""):
        with open_change(tree.path / folder, base, staged=staged) as change:
            self.base, self.pull, self.not_shown = change.base, change.pull, change.not_shown
            self.patches = {file.filename: file.patch for file in change.pull.revisions[0].files}
            self.tree = change.all_paths()


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_committed_staged_unstaged_and_new_files_count_and_main_s_later_ones_do_not(tmp_path, hashing):
    tree = on_a_branch(tmp_path, {}, f"--object-format={hashing}")
    start = tree.git("rev-parse", "main")
    tree.commit({"committed.py": "c = 1\n"})
    tree.git("checkout", "--quiet", "main")
    tree.commit({"later.py": "m = 1\n"})
    tree.git("checkout", "--quiet", "topic")
    tree.write({"staged.py": "s = 1\n"}).git("add", "staged.py")
    tree.write({"src/a.py": "one = 1\ntwo = 3\n", "deep/new.py": "n = 1\n"})
    tree.git("add", "--intent-to-add", "deep/new.py")
    tree.write({"untracked.py": "u = 1\n"})
    for seen in (Seen(tree), Seen(tree, "main"), Seen(tree, folder="src")):
        assert seen.base == start
        assert list(seen.patches) == ["committed.py", "deep/new.py", "src/a.py", "staged.py", "untracked.py"]
        assert seen.patches["src/a.py"] == "@@ -1,2 +1,2 @@\n one = 1\n-two = 2\n+two = 3"
    assert seen.pull.people == ("Zelda Quimby", "zquimby")
    assert list(Seen(tree, staged=True).patches) == ["staged.py"]
    assert list(Seen(tree, "main", staged=True).patches) == ["committed.py", "staged.py"]


def test_an_edit_of_the_same_size_within_the_index_s_own_second_is_seen(tmp_path):
    tree = on_a_branch(tmp_path)
    tree.git("config", "core.checkStat", "minimal")
    file, then = tree.path / "src/a.py", 1_700_000_000
    os.utime(file, (then, then))
    tree.git("add", "--all")
    file.write_text("one = 1\ntwo = 9\n")
    for path in (file, tree.path / ".git/index"):
        os.utime(path, (then, then))
    assert "+two = 9" in Seen(tree).patches["src/a.py"]


@pytest.mark.parametrize("index", ["plain", "split", "packed"])
def test_nothing_in_the_clone_changes_and_none_of_its_programs_run(tmp_path, home, index):
    tree = on_a_branch(tmp_path, {".gitattributes": "*.py diff=spy\n*.dat filter=spy\n", "b.dat": "1\n"})
    # A copy's content is in the clone already, and git would renew the time of its file there.
    tree.write({"copy.py": "one = 1\ntwo = 2\n", "src/a.py": "changed = 1\n", "b.dat": "2\n"})
    if index != "plain":
        tree.git(*{"split": ("update-index", "--split-index"), "packed": ("gc", "--quiet")}[index])
    spy = tmp_path / "spy"
    hooks = ("post-index-change", "pre-commit", "reference-transaction")
    tree.write(
        dict.fromkeys((spy, *(f".git/hooks/{name}" for name in hooks)), f"#!/bin/sh\ntouch {spy}.ran\n")
    )
    keys = "core.fsmonitor core.pager diff.external diff.spy.textconv filter.spy.clean filter.spy.process"
    for key in keys.split():
        tree.git("config", key, spy)
    shutil.copy(tree.path / ".git/config", home / ".gitconfig")
    for path in tree.path.rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))
    before = tree.state()
    assert list(Seen(tree).patches) == ["copy.py", "src/a.py"]
    assert Seen(tree, staged=True).patches == {}
    assert tree.state() == before
    assert not (tmp_path / "spy.ran").exists()


@pytest.mark.parametrize("where", ["gitignore", "nested", "info", "default", "global", "included", "local"])
def test_an_ignored_file_is_in_neither_the_diff_nor_the_tree(tmp_path, home, where):
    tree = on_a_branch(tmp_path)
    setting = "[core]\nexcludesFile = ~/rules\n"
    tree.write(
        {
            "gitignore": {".gitignore": "*.env\n"},
            "nested": {"src/.gitignore": "*.env\n"},
            "info": {".git/info/exclude": "*.env\n"},
            "default": {home / ".config/git/ignore": "*.env\n"},
            "global": {home / ".gitconfig": setting},
            "included": {home / ".gitconfig": f'[includeIf "gitdir:{tree.path}/"]\npath = more\n'},
            "local": {".git/config": (tree.path / ".git/config").read_text() + setting},
        }[where]
        | {home / "rules": "*.env\n", home / "more": setting, "src/prod.env": "KEY=1\n", "new.py": "n = 1\n"}
    )
    seen = Seen(tree)
    assert "new.py" in seen.patches
    assert "src/prod.env" not in {*seen.patches, *seen.tree}


def test_a_file_that_was_taken_out_of_git_to_be_ignored_is_not_shown_as_removed_or_renamed(tmp_path):
    tree = on_a_branch(tmp_path, {".env": f"{LONG}KEY=hunter2\n"})
    tree.git("rm", "--quiet", "--cached", ".env")
    tree.commit({".gitignore": ".env\n", "env.example": LONG})
    seen = Seen(tree)
    assert list(seen.patches) == [".gitignore", "env.example"]
    assert "hunter2" not in str(seen.patches)
    assert seen.not_shown == {".env": "no_longer_tracked"}


def test_a_change_cannot_hide_a_committed_file_by_its_own_rules(tmp_path):
    tree = on_a_branch(tmp_path)
    tree.commit({"evil.py": "run = 1\n"})
    tree.commit({".gitignore": "evil.py\n", ".gitattributes": "evil.py binary filter=x\n"})
    assert Seen(tree).patches["evil.py"].endswith("+run = 1")


@pytest.mark.parametrize("bit", ["--assume-unchanged", "--skip-worktree"])
def test_a_local_edit_that_git_is_told_to_overlook_stays_private(tmp_path, bit):
    tree = on_a_branch(tmp_path)
    tree.git("update-index", bit, "src/a.py")
    assert Seen(tree.write({"src/a.py": "password = 1\n"})).patches == {}


def test_each_kind_of_file_is_shown_or_named_as_left_out(tmp_path, monkeypatch):
    files = {"old.py": LONG, "moved.py": "m = 1\n", "gone.py": "g = 1\n", "dir/x.py": "x = 1\n", "f": "f\n"}
    tree = on_a_branch(tmp_path, files | {".gitattributes": "*.key filter=git-crypt\n"})
    WorkTree(tmp_path / "library").commit({"lib.py": "l = 1\n"})
    tree.git("submodule", "--quiet", "add", tmp_path / "library", "vendor")
    WorkTree(tree.path / "nested").commit({"inner.py": "i = 1\n"})
    for name in ("old.py", "gone.py", "f"):
        (tree.path / name).unlink()
    (tree.path / "moved.py").rename(tree.path / "there.py")
    tree.write(
        {tmp_path / "outside/x.py": "private = 1\n", "vendor/lib.py": "dirty = 1\n", "f/in.py": "in\n"}
    )
    shutil.rmtree(tree.path / "dir")
    (tree.path / "dir").symlink_to(tmp_path / "outside")
    os.mkfifo(tree.path / "pipe")
    tree.write(
        {"new.py": f"{LONG}more = 1\n", "image.png": b"\0\1", "a.key": "plain\n", "big.log": "x" * 2000}
    )
    tree.write({"eval-run/.evalkit.lock": "", "eval-run/blind/persona.md": "Be kind.\n"})
    tree.write({"team.jsonl": '{"repo": "acme/api", "number": 1, "comments": []}\n'})
    monkeypatch.setattr(limits, "TREE_FILE_BYTES", 1000)
    seen = Seen(tree)
    assert list(seen.patches) == [".gitmodules", "dir", "dir/x.py", "f", "f/in.py", "gone.py", "new.py"]
    assert seen.patches["new.py"].startswith("@@ -28,3 +28,4 @@")  # only what changed in the renamed file
    assert seen.patches["gone.py"] == "@@ -1 +0,0 @@\n-g = 1"
    assert "private" not in str(seen.patches)
    assert seen.not_shown == {
        "a.key": "filtered",
        "big.log": "too_large",
        "eval-run/": "evalkit",
        "team.jsonl": "evalkit",
        "nested/": "repository",
        **dict.fromkeys(("image.png", "there.py", "vendor"), "no_text"),
    }
    assert set(seen.tree).isdisjoint(("a.key", "big.log", "team.jsonl", "eval-run/blind/persona.md"))


def test_any_file_name_stays_that_name(tmp_path):
    names = ["a b.py", "-rf", "ünï.py", 'q"uote', "new\nline", ":(top)x", "*", "back\\slash"]
    tree = on_a_branch(tmp_path).write(dict.fromkeys([*names, os.fsdecode(b"caf\xe9.py")], "x = 1\n"))
    assert set(Seen(tree).patches) == {*names, "caf\ufffd.py"}


@pytest.mark.parametrize(
    ("committed", "setup", "end"),
    [("\n", "autocrlf", ""), ("\n", "attributes", ""), ("\r\n", "autocrlf", "\r"), ("\r\n", "none", "\r")],
)
def test_crlf_on_disk_changes_only_the_lines_that_git_says(tmp_path, committed, setup, end):
    tree = on_a_branch(tmp_path, {"w.py": LONG.replace("\n", committed)})
    if setup == "autocrlf":
        tree.git("config", "core.autocrlf", "true")
    if setup == "attributes":
        tree.write({".git/info/attributes": "* text=auto eol=crlf\n"})
    patch = Seen(tree.write({"w.py": f"{LONG}last = 1\n".replace("\n", "\r\n")})).patches["w.py"]
    assert [line for line in patch.split("\n") if line[0] in "+-"] == [f"+last = 1{end}"]


def test_files_outside_a_sparse_checkout_are_not_deletions(tmp_path):
    tree = on_a_branch(tmp_path, {"far/b.py": "b = 1\n"})
    tree.git("sparse-checkout", "set", "--sparse-index", "src")
    seen = Seen(tree.write({"src/a.py": "new = 1\n"}))
    assert (list(seen.patches), seen.tree) == (["src/a.py"], ["far/b.py", "src/a.py"])


def test_in_a_repository_without_a_commit_every_file_is_new(tmp_path):
    tree = WorkTree(tmp_path / "new")
    assert Seen(tree).patches == {}
    seen = Seen(tree.write({"a.py": "a = 1\n"}))
    assert (seen.base, seen.patches) == (None, {"a.py": "@@ -0,0 +1 @@\n+a = 1"})
    tree.git("add", "a.py")
    assert list(Seen(tree, staged=True).patches) == ["a.py"]


def test_the_default_branch_is_the_remote_s_or_the_only_one_and_is_otherwise_asked_for(tmp_path):
    tree = WorkTree(tmp_path / "origin")
    start = tree.commit({"a.py": "a = 1\n"})
    tree.git("branch", "--move", "develop")
    assert Seen(tree).base == start
    tree.git("clone", "--quiet", ".", tmp_path / "clone")
    clone = WorkTree(tmp_path / "clone")
    clone.git("checkout", "--quiet", "--detach")
    clone.commit({"b.py": "b = 1\n"})
    assert list(Seen(clone).patches) == ["b.py"]
    tree.git("checkout", "--quiet", "-b", "topic")
    with pytest.raises(EvalkitError, match=r"no default branch.*--base"):
        Seen(tree)


def test_a_shallow_checkout_works_where_it_has_the_base_and_otherwise_says_how_to_get_it(tmp_path):
    tree = on_a_branch(tmp_path)
    tree.commit({"b.py": "b = 1\n"})
    tree.commit({"c.py": "c = 1\n"})
    tree.git("checkout", "--quiet", "-b", "merge", "main")
    tree.git("merge", "--quiet", "--no-ff", "-m", "Merge", "topic")
    tree.git("checkout", "--quiet", "main")
    clones = {name: tmp_path / name for name in ("topic", "merge")}
    for name, path in clones.items():
        tree.git("clone", "--quiet", "--depth=1", "--branch", name, tree.path.as_uri(), path)
        for base in (None, "origin/main"):
            with pytest.raises(EvalkitError, match="fetch-depth: 0"):
                Seen(WorkTree(path), base)
        WorkTree(path).git("fetch", "--quiet", "--depth=1", "origin", "main:refs/remotes/origin/main")
    assert list(Seen(WorkTree(clones["merge"])).patches) == ["b.py", "c.py"]
    with pytest.raises(EvalkitError, match=r"no commit in common.*fetch-depth: 0"):
        Seen(WorkTree(clones["topic"]))


def test_a_linked_work_tree_has_its_own_change_whatever_a_hook_s_variables_say(tmp_path, monkeypatch):
    tree = on_a_branch(tmp_path).write({"here.py": "h = 1\n", ".git/info/exclude": "*.env\n"})
    tree.git("add", "here.py")
    tree.git("worktree", "add", "--quiet", "-b", "other", tmp_path / "linked")
    linked = WorkTree(tmp_path / "linked").write({"there.py": "t = 1\n", "a.env": "KEY=1\n"})
    for name, end in {"GIT_DIR": ".git", "GIT_WORK_TREE": "", "GIT_INDEX_FILE": ".git/index"}.items():
        monkeypatch.setenv(name, str(tree.path / end))
    seen = Seen(linked)
    assert (seen.tree, seen.pull.repo) == (["src/a.py", "there.py"], "widgets")


def test_the_clone_s_settings_cannot_move_its_work_tree(tmp_path):
    tree = on_a_branch(tmp_path).write({tmp_path / "private.txt": "secret\n"})
    tree.git("config", "core.worktree", tmp_path)
    assert Seen(tree).tree == ["src/a.py"]


def test_a_conflict_is_refused_and_once_resolved_main_s_changes_are_not_the_branch_s(tmp_path):
    tree = on_a_branch(tmp_path)
    tree.commit({"src/a.py": "ours = 1\n"})
    tree.git("checkout", "--quiet", "main")
    tree.commit({"src/a.py": "theirs = 1\n", "theirs.py": "t = 1\n"})
    tree.git("checkout", "--quiet", "topic")
    tree.git("merge", "main", check=False)
    with pytest.raises(EvalkitError, match="unresolved conflicts"):
        Seen(tree)
    tree.write({"src/a.py": "both = 1\n"}).git("add", "--all")
    assert list(Seen(tree).patches) == ["src/a.py"]


@pytest.mark.parametrize("base", ["absent", "--all", ":/Change", "main..topic", "^main", "", "HEAD:src"])
def test_a_base_that_is_no_commit_is_refused(tmp_path, base):
    with pytest.raises(EvalkitError, match="names no commit"):
        Seen(on_a_branch(tmp_path), base)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("MINED_DIFF_BYTES", "a diff of more than"),
        ("TREE_FILES", "new files"),
        ("TREE_BYTES", "changed and new"),
    ],
)
def test_a_change_past_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    tree = on_a_branch(tmp_path).write({"b.py": LONG, "c.py": LONG})
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(EvalkitError, match=cause):
        Seen(tree)


def test_a_folder_outside_any_clone_and_a_branch_in_a_folder_s_place_are_refused(tmp_path):
    for folder, cause in {"": "not in a git work tree", "main": "pass --base"}.items():
        with pytest.raises(EvalkitError, match=cause):
            Seen(WorkTree(tmp_path), folder=folder)
