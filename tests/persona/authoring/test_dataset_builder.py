import pytest

from evalkit.errors import EvalkitError, IncompleteError
from evalkit.persona.authoring.dataset_builder import build_dataset
from evalkit.persona.pipeline.job_builder import judge_job, prep_job
from evalkit.persona.prep import zone
from evalkit.persona.settings import PersonaSettings
from evalkit.persona.sources import placing
from tests.support.datasets import OTHER_PATCH, PATCH
from tests.support.github import COMMIT, comment
from tests.support.runs import SENTENCE, read_lines, scripted_judge


@pytest.fixture
def out(tmp_path):
    return tmp_path / "team.jsonl"


@pytest.fixture
def build(github, out):
    for number in (1, 2, 3):
        comments = [
            comment("alice", SENTENCE),
            comment("carol", "Agreed, @alice.", in_reply_to_id=1),
            comment("bob", f"Ask carol about case {number}."),
            comment("lint[bot]", "Unclosed file."),
            comment("dave", "A note to myself."),
        ]
        diffs = {COMMIT: {"src/load.py": PATCH, "src/save.py": OTHER_PATCH + "  # as carol wants"}}
        github.add_pull("acme/widgets", number, comments, diffs=diffs)

    def run(*, append=False, quiet_prs=0, **settings):
        spec = PersonaSettings(repo="acme/widgets", reviewer="alice", github_url=github.url, **settings)
        judge = judge_job(spec) if spec.judge_cmd else None
        return build_dataset(spec, out, judge, append=append, quiet_prs=quiet_prs)

    return run


def test_a_frozen_set_has_all_top_level_comments_and_prepares_as_github_does(build, out, github, tmp_path):
    assert sorted(build(last=2).prs) == [2, 3]
    for line in read_lines(out):
        assert [(one["reviewer"], one["bot"]) for one in line["comments"]] == [
            ("alice", False),
            ("bob", False),
            ("lint[bot]", True),
            ("dave", False),
        ]
    sources = {"frozen": {"dataset": out}, "live": {"repo": "acme/widgets", "github_url": github.url}}
    for name, source in sources.items():
        zone.run(prep_job(PersonaSettings(**source, reviewer="alice", prs="2 3", outdir=tmp_path / name)))
    frozen, live = (
        {
            path.name: path.read_text()
            for half in ("blind", "truth")
            for path in tmp_path.glob(f"{name}/{half}/*.jsonl")
        }
        for name in sources
    )
    assert len(frozen) == 8
    assert frozen == live
    assert "carol" not in frozen["widgets-2.context.jsonl"]


def test_corrections_are_never_replaced_and_append_adds_only_what_is_new(build, out):
    build(prs="1")
    corrected = out.read_bytes().replace(b"never closed", b"left open").rstrip()
    out.write_bytes(corrected)
    with pytest.raises(EvalkitError, match="--append"):
        build(prs="1 2")
    added = build(prs="1 2", append=True)
    assert (added.prs, added.already_there) == ((2,), (1,))
    assert out.read_bytes().startswith(corrected + b"\n")
    assert [line["number"] for line in read_lines(out)] == [1, 2]


def test_a_judge_s_triage_is_stored_with_the_right_comments(build, out):
    judge = """grep -q "about case" && echo '{"substantive": false}' || echo '{"substantive": true}'"""
    assert build(prs="1 2", judge_cmd=judge).triaged == 4
    for line in read_lines(out):
        assert [one.get("substantive") for one in line["comments"]] == [True, False, None, None]


def test_a_failing_judge_writes_nothing_and_costs_no_second_fetch(build, out, github):
    with pytest.raises(IncompleteError):
        build(prs="1 2", judge_cmd="echo no verdict")
    assert not out.exists()
    github.requests.clear()
    assert build(prs="1 2", judge_cmd=scripted_judge()).triaged == 4
    assert not github.requests


def test_a_build_that_failed_resumes_from_its_parts_and_then_removes_them(build, out, github):
    github.fail("pulls/2$", 403)
    with pytest.raises(EvalkitError, match="403"):
        build(prs="1 2")
    parts = out.with_name(".team.jsonl.parts")
    assert (out.exists(), parts.is_dir()) == (False, True)
    github.requests.clear()
    assert build(prs="1 2").prs == (1, 2)
    assert not any("pulls/1" in seen.path for seen in github.requests)
    assert not parts.exists()


def test_appending_what_is_there_already_asks_github_nothing(build, github):
    build(prs="1")
    github.requests.clear()
    assert (build(prs="1", append=True).already_there, github.requests) == ((1,), [])


def test_a_diff_that_is_cut_short_is_warned_of_once(build, monkeypatch, capsys):
    monkeypatch.setattr(placing, "WHOLE_REVISION_CHARS", len(PATCH) + 60)
    build(prs="1")
    assert capsys.readouterr().err.count("too large to give whole") == 1


def test_quiet_prs_are_the_latest_merged_ones_by_people_and_keep_their_last_diff(build, out, github, capsys):
    head = {
        "head": {"sha": "f" * 40},
        "diffs": {"f" * 40: {"src/save.py": OTHER_PATCH}, COMMIT: {"a.py": PATCH}},
    }
    github.add_pull("acme/widgets", 4, [], **head, body="Saves less often.")
    github.add_pull(
        "acme/widgets", 5, [comment("lint[bot]", "Unclosed.", "a.py"), comment("dave", "Hm.")], **head
    )
    github.add_pull("acme/widgets", 6, [], **head, merged_at=None)
    github.add_pull("acme/widgets", 7, [], **head, author="bump[bot]")
    built = build(prs="1", quiet_prs=1)
    assert (built.prs, built.quiet_prs) == ((1, 5), 1)
    assert build(prs="1", quiet_prs=3, append=True).prs == (4,)
    assert "Only 2 of the latest" in capsys.readouterr().err
    _, with_bot, plain = read_lines(out)
    assert [line["revisions"][-1]["commit"] for line in (with_bot, plain)] == ["f" * 40] * 2
    assert plain["description"] == "Saves less often."
