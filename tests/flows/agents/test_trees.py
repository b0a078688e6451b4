import json
import re
import sqlite3
from contextlib import closing

import pytest

from evalkit import api
from tests.support import github as stand_in
from tests.support.cli import evalkit
from tests.support.datasets import write_dataset
from tests.support.repos import HELPER, Link, Repo, tarball, usual_repo
from tests.support.runs import SENTENCE, read_lines
from tests.support.sandboxes import DOCKER, needs
from tests.support.whole import comment

pytestmark = pytest.mark.slow

EVERYTHING = "cd repo && find . ! -type d | sort | while read -r name; do echo $name; cat $name; done"


def seen_by(team, command, *pulls, **flags):
    """The result, and what the command printed for each comment."""
    usual = {"task": "hunk", "tree": True, "judge_model": "overlap"}
    result = team.run(*pulls, review_cmd=command, **usual | flags)
    files = sorted((team.folder / "run/reviews").glob("*.review.jsonl"))
    return result, [line["review"] for path in files for line in read_lines(path)]


def state_of(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@pytest.mark.parametrize("sandbox", ["bwrap", DOCKER])
def test_each_comment_s_review_has_its_own_revision_read_only_and_no_history(team, repo, sandbox):
    needs(sandbox)
    first = repo.pull(1)
    repo.commit({"src/a.py": "one\ntwo\n", "lib/helper.py": "mended\n"})
    look = "cat repo/lib/helper.py; ls -A repo; touch repo/new 2>&1; rm -f repo/src/a.py 2>&1; true"
    result, (before, after) = seen_by(team, look, first, repo.pull(2), clone=[repo.path], sandbox=sandbox)
    assert before.startswith(f"{HELPER}lib\nsrc\n")
    assert after.startswith("mended\nlib\nsrc\n")
    assert before.count("Read-only file system") == 2
    assert (result.tree.reviews, result.tree.without, result.isolation) == (2, 0, "sandboxed")


def test_the_tree_has_the_diff_s_stand_ins_and_none_of_the_names(team, tmp_path):
    repo = Repo(tmp_path / "clone")
    repo.commit({"AUTHORS": "Grace Hopper\n", "logo.png": b"\0acme", "go": Link("acme_widgets/core.py")})
    repo.commit({"acme_widgets/core.py": "import acme\nclass AcmeWidgets: ...  # ask @alice\n"})
    same = "python3 -c \"import json; print(json.load(open('hunk.json'))['path'])\""
    _, (seen,) = seen_by(
        team,
        f"grep -cFf repo/$({same}) hunk.json; {EVERYTHING}",
        repo.pull(comments=[comment(1, line=2, path="acme_widgets/core.py")]),
        clone=[repo.path],
    )
    assert seen.startswith("1\n")
    assert seen.count("class ") == 2  # once through the link
    assert "binary file is not shown" in seen
    assert not re.search("(?i)acme|widgets|alice|hopper", seen)


def test_nothing_in_the_clone_is_run_obeyed_or_changed(team, tmp_path):
    attributes = "lib/helper.py export-ignore\n*.py filter=spy text eol=crlf\nversion export-subst\n"
    repo = usual_repo(
        tmp_path, **{".gitattributes": attributes, ".gitignore": "lib\n", "version": "$Format:%H$\n"}
    )
    pull, real = repo.pull(), repo.head
    repo.git("replace", real, repo.commit({"lib/helper.py": "mended\n"}))
    (spy := tmp_path / "spy").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    spy.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        (repo.path / ".git/hooks" / hook).symlink_to(spy)
    for setting in ("filter.spy.smudge", "core.fsmonitor", "core.pager", "core.alternateRefsCommand"):
        repo.git("config", setting, spy)
    before = state_of(repo.path)
    _, (seen,) = seen_by(team, "cat repo/lib/helper.py repo/version", pull, clone=[repo.path])
    assert seen == f"{HELPER}$Format:%H$"
    assert not (tmp_path / "ran").exists()
    assert state_of(repo.path) == before


def test_a_clone_s_links_that_lead_outside_are_left_out(team, tmp_path):
    links = {"abs": Link("/etc/passwd"), "up": Link("../hunk.json"), "near": Link("lib/helper.py")}
    repo = usual_repo(tmp_path, **links, run="#!/bin/sh\necho ran\n")
    result, (seen,) = seen_by(team, "ls repo; repo/run", repo.pull(), clone=[repo.path])
    assert seen.split() == ["lib", "near", "run", "src", "ran"]
    assert "Links left out of a tree, as they lead outside it: up to 2." in [*result.notes, *result.warnings]


@pytest.mark.parametrize("options", [["--bare"], ["--object-format=sha256"]], ids=" ".join)
def test_other_kinds_of_clone_will_do(team, tmp_path, options):
    repo = Repo(tmp_path / "a clone: é", *options)
    repo.commit({"src/a.py": "one\ntwo\n"})
    assert seen_by(team, "cat repo/src/a.py", repo.pull(), clone=[repo.path])[1] == ["one\ntwo"]


def test_a_commit_that_is_gone_or_would_move_on_is_reviewed_without_a_tree_and_counted(team, repo):
    gone = [
        json.loads(json.dumps(repo.pull(number)).replace(repo.head, commit))
        for number, commit in enumerate(["d" * 40, "main", "HEAD", "--help"], 2)
    ]
    look = "grep -c 'folder repo/'; ls -d repo 2>&- || echo no tree"
    result, seen = seen_by(team, look, repo.pull(1), *gone, clone=[repo.path])
    assert seen == ["1\nrepo", *["0\nno tree"] * 4]
    assert (result.tree.reviews, result.tree.without) == (5, 4)
    assert any("4 of 5 reviews had no tree" in warning for warning in result.warnings)


def test_a_commit_that_is_fetched_later_gets_its_tree(team, repo, tmp_path):
    empty = Repo(tmp_path / "empty")
    assert seen_by(team, "ls", repo.pull(), clone=[empty.path])[0].tree.without == 1
    empty.git("fetch", repo.path, "main")
    result, (seen,) = seen_by(team, "ls", repo.pull(), clone=[empty.path])
    assert (result.tree.without, "repo" in seen) == (0, True)


def test_a_partial_clone_is_an_error_and_nothing_is_fetched_into_it(team, repo, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--bare", "--filter=blob:none", repo.path.as_uri(), partial := tmp_path / "partial")
    before = state_of(partial)
    with pytest.raises(api.EvalkitError, match="without --filter"):
        seen_by(team, "ls", repo.pull(), clone=[partial])
    assert state_of(partial) == before


def test_the_clone_s_history_cannot_be_mounted(team, repo):
    with pytest.raises(api.EvalkitError, match=r"\.git.* --tree") as raised:
        seen_by(team, "ls", repo.pull(), clone=[repo.path], mount=[repo.path])
    assert raised.value.exit_code == 70


def test_github_s_archive_gives_the_clone_s_tree_and_is_fetched_once(team, repo):
    pulls = repo.pull(comments=[comment(1, line=2), comment(2, line=1)]), repo.pull(2)
    with stand_in.GitHubStandIn() as github:
        github.tarballs[repo.head] = repo.tarball(repo.head)
        _, seen = seen_by(team, EVERYTHING, *pulls, github_url=github.url)
        result, _ = seen_by(team, EVERYTHING, *pulls, github_url=github.url)
        assert len(github.requests) == 2  # with the redirect
    assert result.calls.made == 0
    assert seen == seen_by(team, EVERYTHING, *pulls, clone=[repo.path])[1]


def test_a_hostile_archive_stops_the_run_before_any_review(team, repo, tmp_path):
    with stand_in.GitHubStandIn() as github:
        github.tarballs[repo.head] = tarball(
            ("top/a", b""), (f"top/../../../../../..{tmp_path}/escaped", b"")
        )
        with pytest.raises(api.EvalkitError, match="leads outside") as raised:
            seen_by(team, "ls", repo.pull(), github_url=github.url)
    assert raised.value.exit_code == 1
    assert not (tmp_path / "escaped").exists()
    assert not list(tmp_path.glob("run/reviews/*.jsonl"))


def said(when):
    return [comment(1, line=2) | {"body": f"{SENTENCE}.", "created_at": when}]


@pytest.mark.parametrize(
    ("task", "when"), [("hunk", "2023-01-01T00:00:00Z"), ("pr", "2023-01-01T00:00:00Z"), ("hunk", None)]
)
def test_a_tree_that_holds_the_comment_and_may_be_later_is_a_leak(team, tmp_path, task, when):
    repo = usual_repo(tmp_path, NOTES=f"# {SENTENCE.replace(' is ', ' is' + chr(10) + '# ')}\n")
    with pytest.raises(api.EvalkitError, match="holds the comment on ") as raised:
        seen_by(team, "true", repo.pull(comments=said(when)), clone=[repo.path], task=task)
    assert raised.value.exit_code == 70


def test_words_that_stood_in_the_tree_before_the_comment_are_no_leak(team, tmp_path):
    repo = usual_repo(tmp_path, STYLE=f"{SENTENCE}\n")
    result, _ = seen_by(
        team, "cat repo/STYLE", repo.pull(comments=said("2025-01-01T00:00:00Z")), clone=[repo.path]
    )
    assert result.matched == 1


def test_a_tree_that_was_changed_after_prep_is_never_shown(team, repo):
    seen_by(team, "ls", repo.pull(), clone=[repo.path])
    with closing(sqlite3.connect(team.folder / "run/blind/all.trees.db")) as store, store:
        store.execute("UPDATE files SET content = ? WHERE path = ?", (SENTENCE.encode(), b"lib/helper.py"))
    with pytest.raises(api.EvalkitError, match="not as prep stored it") as raised:
        seen_by(team, "ls -l", repo.pull(), clone=[repo.path])
    assert raised.value.exit_code == 70


def test_an_answer_is_reused_only_with_the_same_tree(team, repo):
    command = "ls -m"
    assert "repo" not in seen_by(team, command, repo.pull(), tree=False)[1][0]
    assert "repo" in seen_by(team, command, repo.pull(), clone=[repo.path])[1][0]
    assert "repo" not in seen_by(team, command, repo.pull(), tree=False)[1][0]


def test_the_three_steps_carry_the_tree_by_hand(repo, tmp_path):
    needs("bwrap")
    dataset = write_dataset(tmp_path, repo.pull())
    evalkit("prep", "--dataset", dataset, "--tree", "--clone", repo.path, cwd=tmp_path)
    review = "--review-cmd", "cat repo/lib/helper.py", "--tree"
    evalkit("review", "blind/widgets-1.hunks.jsonl", "reviews.jsonl", *review, cwd=tmp_path)
    assert read_lines(tmp_path / "reviews.jsonl")[0]["review"] == HELPER.strip()
    judge = "truth/widgets-1.jsonl", "scores.jsonl", "--judge-model", "overlap", "--json"
    assert json.loads(evalkit("judge", "reviews.jsonl", *judge, cwd=tmp_path).stdout)["tree"]["reviews"] == 1
