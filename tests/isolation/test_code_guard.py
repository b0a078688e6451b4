import shutil
from pathlib import Path

import pytest

from evalkit import api
from evalkit.errors import IntegrityError
from evalkit.isolation.code_guard import CodeGuard
from evalkit.isolation.code_under_test import ChangedCode, CodeFinder, CodeUnderTest, repo_digest
from tests.support.cli import evalkit
from tests.support.datasets import write_dataset
from tests.support.repos import Repo
from tests.support.sandboxes import needs

CODE = "".join(f"tally_{n} = count_votes({n})\n" for n in range(6))
FIXED = CODE.replace("(5)", "(5, wrap=False)")
CHANGED = ChangedCode.of("src/a.py", "@@ -0,0 +1,6 @@\n+" + CODE.replace("\n", "\n+"))


@pytest.fixture
def clone(tmp_path):
    """A clone whose commit `tested` drew the comment, and whose last commit has the fix."""
    repo = Repo(tmp_path / "clone")
    repo.commit({"tools/review.sh": "echo\n", "docs/notes.md": "Notes\n"})
    repo.tested = repo.commit({"src/a.py": CODE})
    repo.commit({"src/a.py": FIXED, "docs/notes.md": "Tallies no longer wrap.\n"})
    repo.git("reset", "--hard")
    return repo


def made(repo, target, *words):
    repo.git(*words)
    return target


def only_objects(repo, target):
    repo.git("repack", "-adq")
    return Path(shutil.copytree(repo.path / ".git/objects", target))


def renamed_pack(repo, target):
    repo.git("repack", "-adq")
    return Path(shutil.copy(next(repo.path.glob(".git/objects/pack/*.pack")), target))


def shared(repo, target):
    return made(repo, target, "clone", "--shared", "--bare", ".", target)


WAYS_IN = {
    "clone": lambda repo, target: repo.path,
    "folder above": lambda repo, target: repo.path.parent,
    "inside .git": lambda repo, target: repo.path / ".git/logs",
    "bare": lambda repo, target: made(repo, target, "clone", "--bare", ".", target),
    "work tree": lambda repo, target: made(repo, target, "worktree", "add", "--no-checkout", target),
    "alternates": shared,
    "objects": only_objects,
    "pack": renamed_pack,
    "bundle": lambda repo, target: made(repo, target, "bundle", "create", target, "--all"),
    "thin bundle": lambda repo, target: made(repo, target, "bundle", "create", target, "main~1..main"),
    "folder under test": lambda repo, target: repo.path / "src",
    "folder changed since": lambda repo, target: repo.path / "docs",
    "file under test": lambda repo, target: repo.path / "src/a.py",
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_the_history_under_test_is_refused_however_it_gets_in(clone, tmp_path, way):
    path = WAYS_IN[way](clone, tmp_path / "other")
    for commits in ((clone.tested[:7],), ()):
        with pytest.raises(IntegrityError, match="--tree"):
            CodeGuard([CodeUnderTest(commits=commits, files=(CHANGED,))]).check(path)


def test_each_sign_of_the_repository_is_enough_alone(clone, monkeypatch):
    clone.git("remote", "add", "origin", "git@example.com:Acme/widgets.git")
    monkeypatch.setattr(CodeFinder, "reads_all", staticmethod(lambda sizes: False))  # as in a large history
    for code, cause in (
        (CodeUnderTest(commits=(clone.tested,)), "holds commit"),
        (CodeUnderTest(commits=("f" * 40,), repo_sha256=repo_digest("acme/widgets")), "is of the repository"),
        (CodeUnderTest(commits=("f" * 40,), files=(CHANGED,)), "a version of src/a.py"),
        (CodeUnderTest(), "no commit ids"),
    ):
        with pytest.raises(IntegrityError, match=cause):
            CodeGuard([code]).check_install(clone.path)


def test_a_copy_of_the_fixed_file_is_refused_under_any_name(tmp_path):
    (tmp_path / "weights.txt").write_text(FIXED)
    with pytest.raises(IntegrityError, match=r"a version of src/a\.py"):
        CodeGuard([CodeUnderTest(files=(CHANGED,))]).check(tmp_path)


def test_another_project_and_the_reviewer_s_own_files_get_in(clone, tmp_path):
    model = Repo(tmp_path / "model")
    model.commit({"src/a.py": "weights = load_weights(path)\n"})
    model.git("reset", "--hard")
    model.git("bundle", "create", "model.bundle", "--all")
    (clone.path / ".venv").mkdir()
    for code in (CodeUnderTest(commits=(clone.tested,)), CodeUnderTest(files=(CHANGED,))):
        for path in (model.path, model.path / "src", clone.path / "tools/review.sh", clone.path / ".venv"):
            CodeGuard([code]).check(path)
    CodeGuard([CodeUnderTest(commits=(clone.tested,))]).check(clone.path / "tools")


def test_lines_that_many_projects_share_tell_nothing():
    header = "+# Licensed under the Apache License\n+import collections.abc\n+from pathlib import Path\n+}"
    assert not ChangedCode.of("a.py", header).line_count
    assert not ChangedCode.of("ci.yml", "+" + CODE.replace("\n", "\n+")).line_count


@pytest.mark.slow
def test_a_run_and_a_review_without_the_truth_both_refuse_the_clone(clone, tmp_path, monkeypatch):
    needs("bwrap")
    monkeypatch.chdir(tmp_path)
    dataset = write_dataset(tmp_path, clone.pull(commit=clone.tested))
    with pytest.raises(api.EvalkitError, match=f"holds commit {clone.tested[:7]}.*--tree") as raised:
        api.persona_eval(
            dataset=dataset, review_cmd="cat", mount=[clone.path], judge_model="overlap", outdir="run"
        )
    assert raised.value.exit_code == 70
    shutil.rmtree("run/truth")
    clone.git("bundle", "create", tmp_path / "notes", "--all")
    review = "review", "run/blind/widgets-1.hunks.jsonl", "out/a.jsonl", "--review-cmd"
    evalkit(*review, "cat", "--mount", "clone", cwd=tmp_path, expect=70)
    evalkit(*review, "cat notes", cwd=tmp_path, expect=70)
