import shlex
from datetime import UTC, datetime

import pytest
import yaml

from evalkit.errors import EvalkitError, IncompleteError, UsageError
from evalkit.models.model import ModelSettings
from evalkit.models.spec import parse_command
from evalkit.persona.authoring.extraction import ExtractJob, extract
from evalkit.persona.authoring.material import material_from, parse_before
from evalkit.persona.records.persona_file import read_persona
from evalkit.persona.records.targets import parse_repository
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.table import open_source
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import pull, remark, write_dataset
from tests.support.github import REAL_REPO, REAL_REVIEWER, GitHubStandIn, comment

ACME = parse_repository(None, "acme/api")
STOCK = "Could you please add a test that fails without this change?"


@pytest.fixture
def github():
    with GitHubStandIn() as stand_in:
        for day in range(1, 7):
            comments = [comment("alice", f"Remark{day}."), comment("alice", "Reply.", in_reply_to_id=1)]
            stand_in.add_pull("acme/api", day, comments, opened=f"2024-01-0{day}T12:00:00Z")
        yield stand_in


@pytest.fixture
def run(github, tmp_path, monkeypatch):
    # The files that a command names are part of its cache key, so the tests' commands name none.
    monkeypatch.setenv("PLACE", str(tmp_path))

    def extracted(before=None, cmd="cat", most=500, force=False, repo=ACME, reviewer="alice", tokens=8192):
        model, settings = parse_command(cmd), ModelSettings(context_tokens=tokens)
        out = tmp_path / "alice.md"
        with open_source(SourceSettings(repo=str(repo), reviewer=reviewer, github_url=github.url)) as source:
            return extract(ExtractJob(source, before, most, model, settings, out, force))

    return extracted


def test_only_what_stood_before_the_pr_was_opened_reaches_the_model(run, github):
    old, late = "2024-01-01T00:00:00Z", "2024-02-01T00:00:00Z"
    github.comments["acme/api", 2][0]["updated_at"] = late
    github.comments["acme/api", 3][0]["created_at"] = late
    github.add_pull("acme/api", 0, [comment("alice", "Remark0.")], author="alice", opened=old)
    extracted = run(before=5)
    text = extracted.out.read_text()
    assert [day for day in range(7) if f"Remark{day}" in text] == [1, 4]
    assert "Reply." not in text
    assert (extracted.later, extracted.edited, extracted.last) == (1, 1, 2)
    front = yaml.safe_load(text.split("---\n")[1])
    assert list(front)[:6] == ["reviewer", "repos", "since", "comments", "built", "source_prs"]
    assert (front["comments"], str(front["since"]), front["source_prs"]) == (2, "2024-01-01", [1, 4])


def test_before_takes_a_date_and_the_cap_keeps_the_latest(run):
    extracted = run(before=parse_before("2024-01-05", ACME), most=2)
    assert (extracted.source_prs, extracted.last) == ((3, 4), 2)
    assert parse_before("2024-01-05T02:00+02:00", ACME) == datetime(2024, 1, 5, tzinfo=UTC)
    assert parse_before("https://github.com/acme/api/pull/7", ACME) == 7
    with pytest.raises(UsageError, match="2025-01-31"):
        parse_before("01/02/2024", ACME)
    with pytest.raises(EvalkitError, match="later --before"):
        run(before=1, force=True)


def test_in_a_dataset_the_cut_is_where_the_pr_was_opened_whoever_reviewed_it(tmp_path):
    comments = [remark("Early.", created_at="2024-01-02"), remark("Late.", created_at="2024-02-02")]
    dataset = write_dataset(
        tmp_path,
        pull(1, comments, created_at="2024-01-01"),
        pull(2, [remark(reviewer="bob")], created_at="2024-02-01"),
        pull(3, created_at="2024-03-01"),
    )
    with open_source(SourceSettings(dataset=dataset, reviewer="alice")) as source:
        material = material_from(source, 2, 100)
    assert [one.body for _, one in material.comments] == ["Early."]
    assert (material.cut.time, material.later) == (datetime(2024, 2, 1, tzinfo=UTC), 1)


def test_a_stock_phrase_that_recurs_under_test_is_kept_out_of_the_persona(run, github):
    for number in (1, 6):
        github.comments["acme/api", number][0]["body"] = STOCK
    text = read_persona(run(before=5).out).text
    assert "Remark2" in text
    assert "fails without" not in text


def test_an_existing_file_is_replaced_only_by_force(run, github, tmp_path):
    (tmp_path / "alice.md").write_text("Mine.")
    with pytest.raises(EvalkitError, match="--force"):
        run()
    assert ((tmp_path / "alice.md").read_text(), github.requests) == ("Mine.", [])
    assert "Remark1" in run(force=True).out.read_text()


def test_a_failed_batch_writes_nothing_and_only_it_is_called_again(run, github, tmp_path):
    for day in (1, 2, 3):
        github.comments["acme/api", day][0]["body"] += " and so on" * 120
    cmd = (
        'cd "$PLACE"; p=$(cat); case "$p" in *Remark2*) test -e mended || exit 1;; esac; '
        'echo "$p" | grep -o "Remark[0-9]" | tee -a calls.seen'
    )
    seen = tmp_path / "calls.seen"
    with pytest.raises(IncompleteError, match="1 of 3 calls failed"):
        run(before=4, cmd=cmd, tokens=1024)
    assert not (tmp_path / "alice.md").exists()
    seen.write_text("")
    (tmp_path / "mended").touch()
    run(before=4, cmd=cmd, tokens=1024)
    assert seen.read_text().split() == ["Remark2", "Remark3", "Remark2", "Remark1"]  # then the merge


@pytest.mark.slow
def test_the_13_later_comments_of_the_real_persona_set_stay_out(run, github, tmp_path):
    github.add_real_data()
    cmd = 'cd "$PLACE"; tee -a prompts.seen | wc -c'
    extracted = run(before=1646, cmd=cmd, repo=parse_repository(None, REAL_REPO), reviewer=REAL_REVIEWER)
    assert (extracted.comments, extracted.later, extracted.last) == (454, 13, 10)
    assert 1593 not in extracted.source_prs
    prompts = (tmp_path / "prompts.seen").read_text()
    later = [
        "\n".join(one["body"].strip().splitlines())[:200]
        for number in (1492, 1593)
        for one in github.comments[REAL_REPO, number]
        if one["user"]["login"] == REAL_REVIEWER and not one["in_reply_to_id"]
        if one["created_at"] > github.pulls[REAL_REPO, 1646]["created_at"]
    ]
    assert len(later) == 13
    assert prompts.count("\nComment: ") == 454
    assert [body for body in later if f"Comment: {body}" in prompts] == []


@pytest.mark.slow
def test_each_printed_command_leads_to_the_next_and_the_result_has_no_leak(github, tmp_path):
    def next_command(done):
        return shlex.split(done.stdout.splitlines()[-1])[1:]

    github.add_pull(
        "acme/api", 7, [comment("bob", "Hm."), comment("ci[bot]", "Hm."), comment("dave", "Own.")]
    )
    flags = ["--repo", "acme/api", "--github-url", github.url]
    listed = evalkit_json("persona", "reviewers", *flags)["reviewers"]
    assert [(one["login"], one["comments"], one["prs"]) for one in listed] == [("alice", 6, 6), ("bob", 1, 1)]

    written = evalkit(
        *next_command(evalkit("persona", "reviewers", *flags))[:-2], "--cmd", "cat", cwd=tmp_path
    )
    assert "Holding back the latest 3" in written.stderr
    name, *scoring = next_command(written)
    assert name == "persona-eval"
    prepared = evalkit_json("prep", *scoring[: scoring.index("--review-model")], cwd=tmp_path)
    assert [pull["pr"] for pull in prepared["pulls"]] == [4, 5, 6]
    assert read_persona(tmp_path / prepared["persona"]).source_prs == ("1", "2", "3")
