import json
from pathlib import Path

import pytest

from evalkit import bundled, limits
from evalkit.errors import EvalkitError, IntegrityError, UsageError
from evalkit.persona.prep import blinding
from evalkit.persona.records.blind import read_blind
from evalkit.persona.records.lines import Truth
from evalkit.persona.records.persona_file import read_persona
from evalkit.store.records import read_jsonl
from tests.support.cli import evalkit, evalkit_json
from tests.support.github import COMMIT, HUNK, comment

REMARK = "This file is never closed when the parser raises an error, so please use a with block."
OTHER = "@@ -40,2 +41,3 @@ def save():\n a = 1\n+b = AcmeApiClient()\n c = 3"
DIFFS = {COMMIT: {"src/load.py": f"{HUNK}\n     pass\n{OTHER}", "logo.png": None}}


@pytest.fixture(autouse=True)
def pull_12(github):
    comments = [
        comment("Alice", f"{REMARK} See AcmeApiClient, @bob."),
        comment("alice", "Thanks.", in_reply_to_id=1),
        comment("bob", "Rename it."),
        comment(None, "From a deleted account."),
    ]
    github.add_pull("acme/api", 12, comments, diffs=DIFFS)


def files(folder):
    """The prepared files, without what was fetched."""
    paths = filter(Path.is_file, folder.glob("[bt]*/*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def blind(folder, pr=12):
    return read_blind(folder / f"blind/api-{pr}.hunks.jsonl")


def persona(folder, text):
    (folder / "mine.md").write_text(text)
    return folder / "mine.md"


def test_blind_files_hold_the_code_and_the_truth_holds_the_comment(prepare, github, tmp_path):
    [pull] = prepare(12).pulls
    assert (pull.comments, pull.replies, pull.decoys, pull.without_context) == (1, 1, 1, 0)
    hunk = json.loads((tmp_path / "blind/api-12.hunks.jsonl").read_text())
    assert hunk == {"id": 0, "path": "src/load.py", "diff_hunk": HUNK}
    [truth], [revision] = read_jsonl(tmp_path / "truth/api-12.jsonl", Truth), blind(tmp_path).revisions
    assert (revision.ids, revision.decoy_ids) == ([0], [0])
    assert "FinakiRanuviClient" in truth.body
    assert "FinakiRanuviClient" in revision.files[0].patch
    assert truth.original_body.endswith("AcmeApiClient, @bob.")
    assert (truth.repo, truth.pr, truth.diff_hunk) == ("acme/api", 12, HUNK)
    assert truth.url.startswith("https://github.com/acme/api/pull/12#")
    asked = [seen.path.removeprefix("/repos/acme/api/") for seen in github.requests]
    assert asked == ["pulls/12", "pulls/12/comments", f"compare/{12:040x}...{COMMIT}"]


def test_context_is_the_comments_own_commit_and_a_lost_commit_is_counted(prepare, github, tmp_path):
    comments = [comment("alice", "One.", commit_id="final"), comment("alice", "Two.", commit="lost")]
    github.add_pull("acme/api", 13, comments, diffs=DIFFS | {"final": {"src/load.py": f"{HUNK}\n+FIXED"}})
    assert prepare(13).pulls[0].without_context == 1
    [revision] = blind(tmp_path, 13).revisions
    assert revision.ids == [0]
    assert "FIXED" not in revision.model_dump_json()


def test_hunk_context_removes_the_context_file_and_keeps_the_decoys(prepare, tmp_path):
    prepare(12)
    assert not prepare(12, context="hunk").pulls[0].reused
    assert not (tmp_path / "blind/api-12.context.jsonl").exists()
    assert len(blind(tmp_path).decoys) == 1


@pytest.mark.slow
def test_the_same_answers_give_the_same_bytes_in_any_process(github, tmp_path):
    for seed in "12":
        flags = ["--repo", "acme/api", "--reviewer", "alice", "--pr", 12, "--github-url", github.url]
        evalkit("prep", *flags, "--outdir", tmp_path / seed, env={"PYTHONHASHSEED": seed})
    assert len(files(tmp_path / "1")) == 5
    assert files(tmp_path / "1") == files(tmp_path / "2")
    first, second = (path.read_bytes() for path in tmp_path.glob("*/truth/fetched/*"))
    assert first == second


@pytest.mark.slow
def test_the_command_reads_the_old_variables_and_a_pr_in_any_form(github, tmp_path):
    env = {"ORG": "acme", "REPO": "api", "REVIEWER": "ALICE", "GITHUB_API_URL": github.url}
    env["PR"] = "12, #12 https://github.com/acme/api/pull/12/files"
    assert [pull["pr"] for pull in evalkit_json("prep", env=env, cwd=tmp_path)["pulls"]] == [12]
    reused = evalkit("prep", env=env | {"PYTHONPROFILEIMPORTTIME": 1}, cwd=tmp_path)
    assert "reused" in reused.stdout
    assert "httpx" not in reused.stderr


def test_reuse_asks_github_nothing_even_for_skipped_prs_and_last(prepare, github):
    github.add_pull("acme/api", 13, [comment("bob", "Hm.")])
    assert list(prepare(12, 13).skipped) == [13]
    prepare(last=1)
    github.add_pull("acme/api", 14, [comment("alice", "New.")])
    github.requests.clear()
    assert prepare(12, 13, repo="ACME/Api", reviewer="@ALICE").pulls[0].stem == "api-12"
    assert prepare(last=1).pulls[0].pr == 12
    assert github.requests == []
    assert prepare(last=1, refresh=True).pulls[0].pr == 14


def test_another_reviewer_or_owner_is_fetched_anew(prepare, github, tmp_path):
    prepare(12)
    prepare(12, reviewer="bob")
    assert read_jsonl(tmp_path / "truth/api-12.jsonl", Truth)[0].body == "Rename it."
    with pytest.raises(EvalkitError, match="404"):
        prepare(12, repo="other/api", reviewer="bob")


def test_a_misspelt_reviewer_names_the_real_ones_and_costs_no_files(prepare, tmp_path):
    prepare(12)
    before = files(tmp_path)
    with pytest.raises(EvalkitError, match=r"alicia left no top-level.*\n.*bob \(1\).*persona reviewers"):
        prepare(12, reviewer="alicia")
    assert files(tmp_path) == before


def test_the_reviewers_own_pr_is_skipped(prepare, github, capsys):
    github.add_pull("acme/api", 13, [comment("alice", "Note to self.")], author="Alice")
    assert list(prepare(12, 13).skipped) == [13]
    assert "alice wrote acme/api#13" in capsys.readouterr().err


def test_last_takes_the_latest_merged_prs_of_others_and_reads_no_further(prepare, github):
    for number in range(20, 300):
        github.add_pull("acme/api", number, [comment("alice", "Hm.")])
    github.add_pull("acme/api", 15, [comment("alice", "Late.", created_at="2025-01-01T00:00:00Z")])
    github.add_pull("acme/api", 300, [comment("alice", "Own.")], author="alice")
    github.add_pull("acme/api", 301, [comment("alice", "Open.")], merged_at=None)
    github.add_pull("acme/api", 302, [comment("alice", "A reply.", in_reply_to_id=1)])
    assert [pull.pr for pull in prepare(last=2).pulls] == [298, 299]
    assert sum(seen.path.endswith("pulls/comments") for seen in github.requests) == 1


@pytest.mark.parametrize("writes", range(4))
def test_an_interrupted_pr_is_redone_and_a_finished_one_kept(prepare, github, tmp_path, monkeypatch, writes):
    github.add_pull("acme/api", 13, [comment("alice", "Hm.")], diffs=DIFFS)
    prepare(12, 13, outdir=tmp_path / "whole")
    prepare(12)
    left, write = iter(range(writes)), blinding.write_jsonl

    def until_full(path, records):
        if next(left, None) is None:
            raise OSError("disk full")
        write(path, records)

    with monkeypatch.context() as patched:
        patched.setattr(blinding, "write_jsonl", until_full)
        with pytest.raises(OSError, match="disk full"):
            prepare(12, 13)
    assert [pull.reused for pull in prepare(12, 13).pulls] == [True, False]
    assert files(tmp_path) == files(tmp_path / "whole")


def test_a_deleted_side_file_is_fetched_again(prepare, tmp_path):
    prepare(12)
    (tmp_path / "blind/api-12.context.jsonl").unlink()
    assert not prepare(12).pulls[0].reused


def test_a_newer_manifest_is_refused(prepare, tmp_path):
    prepare(12)
    (tmp_path / "truth/api-12.prep.json").write_text('{"version": 3}')
    with pytest.raises(EvalkitError, match="newer evalkit"):
        prepare(12)


def test_the_old_scripts_files_are_used_as_they_are_until_refresh(prepare, github, tmp_path, capsys):
    for name, line in {
        "blind/api-12.hunks.jsonl": {"id": 0, "path": "a.py", "diff_hunk": "+old"},
        "truth/api-12.jsonl": {"id": 0, "body": "Old."},
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(json.dumps(line))
    before = files(tmp_path)
    assert prepare(12).pulls[0].reused
    assert (files(tmp_path), github.requests) == (before, [])
    assert "unchecked" in capsys.readouterr().err
    (tmp_path / "truth/api-12.jsonl").unlink()
    with pytest.raises(EvalkitError, match="--refresh"):
        prepare(12)
    prepare(12, refresh=True)
    assert blind(tmp_path).hunks[0].diff_hunk == HUNK


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("hunks", "open(path)", REMARK), ("context", "open(path)", REMARK), ("hunks", '"id"', '"note":1,"id"')],
)
def test_a_contaminated_file_is_refused_on_reuse_before_any_persona(prepare, tmp_path, name, old, new):
    prepare(12)
    path = tmp_path / f"blind/api-12.{name}.jsonl"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(IntegrityError):
        prepare(12, persona=persona(tmp_path, "Be strict."))
    assert not (tmp_path / "blind/persona.md").exists()


def test_words_that_stood_in_the_code_before_the_comment_are_no_leak(prepare, github, tmp_path):
    sentence = "the acme client must be closed before the next one is opened"
    diffs = {COMMIT: {"src/load.py": HUNK, "README.md": f"@@ -1 +1 @@\n+{sentence}"}}
    github.add_pull("acme/api", 13, [comment("alice", f"You say {sentence}. Is it?")], diffs=diffs)
    prepare(13)
    [truth] = read_jsonl(tmp_path / "truth/api-13.jsonl", Truth)
    assert {run.split()[1] for run in truth.prior_runs if run.startswith("the ")} == {"acme", "finaki"}


@pytest.mark.parametrize("text", [f"She says: {REMARK}", "---\nsource_prs: [acme/api#12]\n---\nBe strict."])
def test_a_persona_that_has_seen_the_truth_is_refused(prepare, tmp_path, text):
    for _ in ("fetched", "reused"):
        with pytest.raises(IntegrityError, match="under test"):
            prepare(12, persona=persona(tmp_path, text))
    assert not (tmp_path / "blind/persona.md").exists()


def test_the_scrubbed_persona_names_nobody_and_keeps_only_this_repositorys_prs(prepare, tmp_path, capsys):
    front = "---\nreviewer: alice\nrepos: [acme/api]\nsource_prs: [acme/api#3, other/lib#12, 5]\n---\n"
    copy = prepare(12, persona=persona(tmp_path, f"{front}You are Alice of Acme, unlike bob.")).persona
    assert not any(word in copy.read_text().lower() for word in ("alice", "acme", "bob", "other", "api"))
    assert read_persona(copy).source_prs == ("3", "5")
    assert "overlap unchecked" not in capsys.readouterr().err
    prepare(12, persona=persona(tmp_path, "Be strict."))
    assert read_persona(copy).text == "Be strict."
    assert "overlap unchecked" in capsys.readouterr().err


def test_the_users_own_file_is_never_overwritten_by_the_scrubbed_persona(prepare, tmp_path):
    own = tmp_path / "blind/persona.md"
    own.parent.mkdir()
    own.write_text("You are alice.")
    for given in (own, persona(tmp_path, "Be strict.")):
        with pytest.raises(EvalkitError, match="your own file"):
            prepare(12, persona=given)
    assert own.read_text() == "You are alice."


def test_a_hunk_over_the_limit_is_shortened(prepare, github, tmp_path):
    github.add_pull("acme/api", 13, [comment("alice", "Big.", diff_hunk="+" * (limits.HUNK_CHARS + 1))])
    prepare(13)
    assert (tmp_path / "blind/api-13.hunks.jsonl").stat().st_size < 3000


def test_a_huge_patch_is_left_out_of_the_context_with_a_warning(prepare, github, tmp_path, capsys):
    diffs = {COMMIT: {"huge.lock": "@@ -0,0 +1 @@\n+" + "x" * limits.LINE_CHARS, "src/load.py": HUNK}}
    github.add_pull("acme/api", 13, [comment("alice", "Hm.")], diffs=diffs)
    prepare(13)
    assert [file.path for file in blind(tmp_path, 13).revisions[0].files] == ["src/load.py"]
    assert "too large to give whole" in capsys.readouterr().err


def test_the_example_is_prepared_as_its_bundled_files_and_can_be_narrowed(prepare, tmp_path):
    def example(*prs, **choice):
        prepared = prepare(*prs, repo=None, reviewer=None, github_url=None, example=True, **choice)
        return [pull.pr for pull in prepared.pulls]

    assert example() == [101, 104, 107, 112, 115, 118]
    made = files(tmp_path)
    del made["blind/persona.md"]
    assert made == {
        f"{half}/{path.name}": path.read_bytes()
        for half in ("blind", "truth")
        for path in (bundled.ROOT / half / "example").glob("shelfmark-*")
    }
    assert example(107, 101) == [107, 101]
    assert example(last=1, context="hunk") == [118]
    assert read_blind(tmp_path / "blind/shelfmark-118.hunks.jsonl").revisions == []
    with pytest.raises(UsageError, match=r"no PR 7\. Choose from 101, 104"):
        example(7)
