import os
import shutil
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.mining.repository import repository_name
from tests.support.histories import BUGGY, FIXED, History, mine, pairs
from tests.support.repos import Repo


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_nothing_that_the_clone_or_the_user_configures_is_obeyed(repo, tmp_path, monkeypatch):
    repo.add("Set up", {".gitattributes": "* diff=ours filter=ours merge=ours\n*.py -diff merge=binary\n"})
    culprit = repo.add("Add a mean", {"stats.py": BUGGY, ".mailmap": "Other <ann.lee@example.com>\n"})
    repo.add("Go on", {"stats.py": f"import os\n{BUGGY}"})
    fix = repo.add("Fix the mean", {"stats.py": f"import os\n{FIXED}"})
    repo.git("checkout", "--quiet", "--force")
    plain, _ = mine(repo.path, tmp_path / "plain.jsonl")
    assert plain.twins == 1

    marker, program, dot_git = tmp_path / "marker", tmp_path / "program", repo.path / ".git"
    program.write_text(f"#!/bin/sh\ntouch {marker}\n")
    program.chmod(0o755)
    repo.git("replace", culprit, repo.root)
    settings = (
        f"[core]\nfsmonitor={program}\npager={program}\nalternateRefsCommand={program}\nabbrev=4\n"
        f"[gpg]\nprogram={program}\n[log]\nshowSignature=true\n[commit]\ngpgSign=true\n"
        f'[diff]\nexternal={program}\ncontext=0\nnoprefix=true\n[diff "ours"]\ntextconv={program}\n'
        f'[filter "ours"]\nclean={program}\nsmudge={program}\n[merge "ours"]\ndriver={program}\n'
        f'[pager]\nrev-parse={program}\n[blame]\nignoreRevsFile=no\n[remote "origin"]\nurl=host:not/this\n'
    )
    (tmp_path / ".gitconfig").write_text(settings)
    with (dot_git / "config").open("a") as config:
        config.write(f"{settings.rpartition('[remote')[0]}[include]\npath={tmp_path / '.gitconfig'}\n")
    for folder in ("hooks", "info"):
        (dot_git / folder).mkdir(exist_ok=True)
    for hook in ("reference-transaction", "post-index-change", "post-checkout"):
        shutil.copy(program, dot_git / "hooks" / hook)
    (dot_git / "info" / "grafts").write_text(f"{fix}\n")
    (dot_git / "info" / "attributes").write_text("* -diff\n")
    variables = {"HOME": tmp_path, "GIT_EXTERNAL_DIFF": program, "GIT_DIR": tmp_path, "GIT_TRACE": marker}
    for name, value in (variables | {"GIT_DIFF_OPTS": "-u0"}).items():
        monkeypatch.setenv(name, str(value))

    before = contents(repo.path)
    mine(repo.path, tmp_path / "set.jsonl")
    assert (tmp_path / "set.jsonl").read_bytes() == (tmp_path / "plain.jsonl").read_bytes()
    assert not marker.exists()
    assert contents(repo.path) == before


def test_a_bare_clone_a_work_tree_and_a_subfolder_give_the_same(repo, tmp_path):
    repo.bug("lib/stats.py")
    repo.git("clone", "--quiet", "--bare", ".", tmp_path / "bare" / "widgets.git")
    repo.git("worktree", "add", "--quiet", tmp_path / "linked", "-b", "linked")
    clones = repo.path, tmp_path / "bare" / "widgets.git", tmp_path / "linked", tmp_path / "linked" / "lib"
    first, *others = (mine(clone, tmp_path / f"{n}.jsonl")[1] for n, clone in enumerate(clones))
    assert first[0]["repo"] == "widgets"
    assert others == [first] * 3


def test_sha256_and_text_that_is_not_utf8(tmp_path):
    repo, name = History(tmp_path / "a b#c", "--object-format=sha256"), os.fsdecode(b"caf\xe9.py")
    culprit = repo.add(b"Add caf\xe9", {name: BUGGY.encode() + b"# \xe9\n"})
    fix = repo.add(b"Fix caf\xe9", {name: FIXED.encode() + b"# \xe9\n"})
    report, [line] = mine(repo.path, tmp_path / "bugs.jsonl")
    assert (pairs([line]), len(fix), line["repo"]) == ([(culprit, fix)], 64, "a-b-c")
    assert (line["comments"][0]["path"], report.without_twin) == ("caf\ufffd.py", {"not_text": 1})


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("git@example.com:acme/api.git", "acme/api"),
        ("ssh://git@example.com:22/group/acme/api.git/", "group/acme/api"),
        ("https://ann:p@ss/word@example.com/acme/api?token=secret", "acme/api"),
        ("https://git.example.com/~ann/api", "ann/api"),
        ("/srv/git/other.git", "folder"),
        ("file:///srv/git/other.git", "folder"),
        ("", "folder"),
    ],
)
def test_the_name_holds_no_credentials(url, name):
    assert repository_name(url, Path("/work/folder/.git")) == name


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--depth=1", "shallow.*--unshallow"),
        ("--filter=blob:none", "partial"),
        ("--filter=tree:0", "partial"),
    ],
)
def test_an_incomplete_clone_is_refused_and_nothing_is_fetched(repo, tmp_path, option, advice):
    repo.bug()
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--quiet", "--bare", option, repo.path.as_uri(), clone := tmp_path / "part")
    before = contents(clone)
    with pytest.raises(EvalkitError, match=advice):
        mine(clone, tmp_path / "bugs.jsonl")
    assert contents(clone) == before
    assert not list(tmp_path.glob("*bugs.jsonl")) + list(tmp_path.glob("*.parts"))


def test_a_clone_that_lacks_a_few_large_files_is_mined_with_a_warning(repo, tmp_path):
    for number in range(10):
        repo.bug(f"{number}.py")
    culprit = repo.add("Add much", {"big.py": "x = 1\n" * 1000})
    repo.add(f"Less\n\nFixes: {culprit}", {"big.py": "x = 1\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--quiet", "--bare", "--filter=blob:limit=2k", repo.path.as_uri(), tmp_path / "part")
    report, _ = mine(tmp_path / "part", tmp_path / "bugs.jsonl")
    assert (report.bugs, report.dropped) == (10, {"unreadable": 1})
    assert [notice.code for notice in report.notices] == ["unreadable_commits"]


def test_a_folder_with_nothing_to_mine_gets_its_cause(repo, tmp_path):
    causes = {
        tmp_path / "missing": "not a git repository",
        Repo(tmp_path / "empty").path: "no commits",
        repo.path: "no usable fix.*Fixes: COMMIT",
    }
    for clone, cause in causes.items():
        with pytest.raises(EvalkitError, match=cause):
            mine(clone, tmp_path / "bugs.jsonl")
    assert not (tmp_path / "bugs.jsonl").exists()


def test_a_missing_or_old_git_is_named(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EvalkitError, match="not installed"):
        mine(repo.path, tmp_path / "bugs.jsonl")
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.34.1\n")
    (tmp_path / "git").chmod(0o755)
    with pytest.raises(EvalkitError, match=r"2\.38 or later, and this is git 2\.34"):
        mine(repo.path, tmp_path / "bugs.jsonl")
