import re

import pytest

from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import pull, remark, write_dataset
from tests.support.github import GitHubStandIn, comment
from tests.support.runs import SENTENCE, read_lines, scripted_judge


@pytest.mark.slow
def test_a_set_is_built_shown_and_then_evaluated_with_github_gone(tmp_path):
    with GitHubStandIn() as github:
        for number in (1, 2):
            github.add_pull("acme/widgets", number, [comment("alice", SENTENCE), comment("bob", "Thanks!")])
        source = "--repo", "acme/widgets", "--reviewer", "alice", "--last", 2, "--github-url", github.url
        built = evalkit(
            "dataset", "build", *source, "--judge-model", "overlap", "--out", "team.jsonl", cwd=tmp_path
        )
    assert "team.jsonl" in built.stdout
    shown = evalkit("dataset", "show", "team.jsonl", cwd=tmp_path).stdout
    assert re.search(r"(?m)^alice +2 +2$", shown)

    judge = scripted_judge(log=tmp_path / "tasks.log")
    flags = "--dataset", "team.jsonl", "--review-cmd", "wc -c", "--judge-cmd", judge
    summary = evalkit_json("persona-eval", *flags, cwd=tmp_path, env={"REVIEWER": "of-another-command"})
    assert (summary["comments"], summary["substantive"], summary["matched"]) == (4, 2, 2)
    assert [(one["repo"], one["pr"]) for one in summary["per_pr"]] == [
        ("acme/widgets", 1),
        ("acme/widgets", 2),
    ]
    assert "triage" not in (tmp_path / "tasks.log").read_text()


@pytest.mark.slow
def test_prep_and_the_persona_commands_take_a_dataset_in_place_of_a_repository(tmp_path):
    pulls = (pull(n, [remark(f"Remark{n}.")], created_at=f"2024-01-0{n}") for n in (1, 2, 3))
    dataset = "--dataset", write_dataset(tmp_path, *pulls)
    evalkit("prep", *dataset, "--pr", 2, cwd=tmp_path)
    assert [line["body"] for line in read_lines(tmp_path / "truth" / "widgets-2.jsonl")] == ["Remark2."]
    assert "alice" in evalkit("persona", "reviewers", *dataset).stdout
    writing = "--reviewer", "alice", "--before", 3, "--cmd", "cat", "--out", "alice.md"
    evalkit("persona", "extract", *dataset, *writing, cwd=tmp_path)
    assert set(re.findall(r"Remark\d", (tmp_path / "alice.md").read_text())) == {"Remark1", "Remark2"}
