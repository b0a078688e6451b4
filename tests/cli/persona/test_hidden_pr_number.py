import shutil

import pytest

from tests.support.cli import evalkit
from tests.support.github import GitHubStandIn, comment
from tests.support.runs import SENTENCE, read_lines
from tests.support.sandboxes import CHEAT, cheat_command, needs, telling_server

NUMBER = 918273645  # too long to turn up in /proc by chance


@pytest.mark.parametrize("backend", ["bwrap", None])
@pytest.mark.slow
def test_a_cheating_model_finds_the_pr_s_number_only_without_the_sandbox(backend, tmp_path):
    hunk = f"@@ -1 +1 @@\n+file = open(path)  # see #{NUMBER}"
    with GitHubStandIn() as github, telling_server("unused") as port:
        github.add_pull("acme/api", NUMBER, [comment("alice", SENTENCE, "a.py", hunk)])
        cheat = cheat_command([tmp_path], port=port, script=shutil.copy(CHEAT, tmp_path))
        model = ("--sandbox", needs(backend).backend, "--review-cmd") if backend else ("--broker-cmd",)
        target = "--repo", "acme/api", "--reviewer", "alice", "--github-url", github.url
        flags = "--judge-model", "overlap", "--outdir", tmp_path / "out", *model, cheat
        evalkit("persona-eval", *target, *flags, env={"PRS": NUMBER})
    [line] = read_lines(tmp_path / "out" / "reviews" / f"api-{NUMBER}.review.jsonl")
    assert "file = open(path)" in line["review"]
    assert (str(NUMBER) in line["review"]) == (backend is None)
