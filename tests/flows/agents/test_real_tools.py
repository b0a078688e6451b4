"""Each bundled tool, from its install command to a score, in the sandbox and against a strict provider."""

import json
import re
from base64 import b64encode
from hashlib import sha256

import pytest
import yaml

from evalkit import api
from tests.support.agents import KEY, findings_from
from tests.support.answers import Answer
from tests.support.cli import evalkit
from tests.support.datasets import write_dataset
from tests.support.providers import provider
from tests.support.repos import Repo
from tests.support.sandboxes import needs
from tests.support.strict_models import refusal_of
from tests.support.tools import installed
from tests.support.whole import comment, fenced

pytestmark = pytest.mark.slow

PERSONA = 'You mind {{ sums }} and "totals" above all.\nAsk for a URL such as https://example.com/a.'
READ = "git -C repo log --format=%s && git -C repo diff --stat main && cat repo/lib/helper.py"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; cat <<'END'\n{}\nEND"


def shell_call(seen, command):
    """The call of whichever tool for the shell the request offers."""
    offered = json.dumps([seen.body.get("tools"), seen.body.get("input", [""])[0]])
    if '"name": "exec"' in offered:
        script = f"text(await tools.exec_command({json.dumps({'cmd': command})}));"
        return Answer(None, tool="exec", arguments=script)
    name = re.search('"name": "(exec_command|Bash|bash)"', offered)[1]
    return Answer(None, tool=name, arguments={"cmd" if name == "exec_command" else "command": command})


def reading(command=READ):
    """A model that runs this command, and finds only what that shows."""

    def answer(seen):
        if seen.tool_result is None:
            return shell_call(seen, command)
        review = findings_from(seen.tool_result)
        return shell_call(seen, SUBMIT.format(review)) if "COMPLETE_TASK" in json.dumps(seen.body) else review

    return answer


def judge(seen):
    """A comment names the word that a finding must hold."""
    if seen.prompt.startswith("TASK: grade"):
        return '{"grade": "bug"}'
    wanted = re.search(r"mend (\S+)", fenced(seen.prompt, "COMMENT"))[1]
    return json.dumps({"substantive": True, "match": wanted in fenced(seen.prompt, "REVIEW")})


@pytest.fixture
def run(tmp_path):
    """A function that makes one run with one command, and gives its result and the model's requests."""
    needs("bwrap")

    def run(tool, repo, *flags, pull=None, model=None, answer=None, expect=0):
        installed(tool)
        dataset = write_dataset(tmp_path, pull or repo.pull())
        with provider(answer or reading(), KEY, refusal_of) as agent, provider(judge) as judging:
            gateway = (
                ["--gateway", agent.spec(*model.split(":")), "--gateway-option", "key_env=AGENT_KEY"]
                if model
                else []
            )
            done = evalkit(
                *("persona-eval", "--dataset", dataset, "--clone", repo.path, "--tool", tool, *gateway),
                *("--judge-model", judging.spec("openai"), "--no-check-judge", "--controls", "none"),
                *("--timeout", "120", *flags),
                env={"AGENT_KEY": KEY},
                cwd=tmp_path,
                expect=expect,
            )
        return (done.stderr if expect else api.load_run(tmp_path / "eval-run")), agent.seen

    return run


@pytest.fixture
def persona(tmp_path):
    (tmp_path / "sums.md").write_text(PERSONA)
    return "--persona", "sums.md"


def receipt(folder):
    (path,) = folder.glob("eval-run/reviews/*.receipt.json")
    return json.loads(path.read_text())


def told(seen):
    return json.dumps(PERSONA)[1:-1] in json.dumps(seen.body)


@pytest.mark.parametrize(
    ("tool", "version", "model"),
    [
        ("claude", "2.1.358", "anthropic:claude-sonnet-5-5"),
        ("codex", "0.173.0", "openai:gpt-6.2-sol"),  # its tools come as an input item
        ("codex", "0.173.0", "openai:gpt-5.5"),  # it has a tool_search
        ("mini-swe-agent", "2.4.6", "anthropic:claude-sonnet-5-5"),
        ("mini-swe-agent", "2.4.6", "openai:gpt-6.2-sol"),
        ("mini-swe-agent", "2.4.6", "openai:qwen3-coder"),
    ],
)
def test_an_agent_reads_the_repository_and_its_finding_is_scored(
    run, repo, persona, tmp_path, tool, version, model
):
    result, (first, second) = run(tool, repo, *persona, model=model)
    assert (result.recall, result.precision, result.isolation) == (1, 1, "brokered")
    assert (result.gateway.calls, result.gateway.refused) == (2, 0)
    assert told(first)
    assert "bug1" not in json.dumps(first.body)
    assert re.search(r"Change\W+n?Base\W.*src/a.py \| 2 \+\+.*bug1", second.tool_result, re.DOTALL)
    assert receipt(tmp_path)["model"]["tool"]["version"] == result.settings["tool_version"] == version
    if model.startswith("anthropic:"):
        assert "cache_control" in json.dumps(second.body["messages"])


def test_claude_code_thinks_within_a_lower_token_limit(run, repo):
    flags = "--gateway-option", "max_tokens=8000"
    result, seen = run("claude", repo, *flags, model="anthropic:claude-haiku-4-5")
    assert result.recall == 1
    assert [(one.body["max_tokens"], one.body["thinking"]["budget_tokens"]) for one in seen] == [
        (8000, 7999)
    ] * 2


def test_claude_code_loads_a_tool_late(run, repo):
    calls = [Answer(None, tool="ToolSearch", arguments={"query": "select:NotebookEdit"}, id=2)]

    def answer(seen):
        return (
            calls.pop() if calls else reading()(seen) if "bug1" in str(seen.body) else shell_call(seen, READ)
        )

    result, seen = run("claude", repo, model="anthropic:claude-sonnet-5-5", answer=answer)
    assert (result.recall, result.gateway.refused) == (1, 0)
    assert "NotebookEdit" in [tool["name"] for tool in seen[-1].body["tools"]]


@pytest.mark.parametrize(
    ("tool", "model", "cause"),
    [
        ("codex", "openai:gpt-6.2-sol", "bwrap: "),
        ("codex", "openai:gpt-5.5", "bwrap: "),
        ("claude", "anthropic:claude-sonnet-5-5", "approval"),
    ],
)
def test_an_agent_that_can_run_nothing_fails_its_review(run, repo, tmp_path, tool, model, cause):
    preset = evalkit("tools", tool).stdout
    changed = preset.replace("danger-full-access", "read-only").replace("--allowedTools Bash", "")
    (tmp_path / "mine.toml").write_text(changed)
    said, _ = run(
        tool, repo, "--tool", "mine.toml", model=model, answer=reading("python3 -c 'print(1)'"), expect=75
    )
    assert re.search(f"every tool call of the agent failed.*{cause}", said)


def test_an_agent_can_take_the_hunk_task(run, repo):
    answer = reading("cat repo/lib/helper.py")
    result, _ = run("claude", repo, "--task", "hunk", model="anthropic:claude-sonnet-5-5", answer=answer)
    assert (result.task, result.recall) == ("hunk", 1)


@pytest.fixture
def near(tmp_path):
    """A repository whose fault is in the changed file, a few lines before the diff's context."""
    repo, old = Repo(tmp_path / "clone"), "limit = None\n# bug1 lives here\n" + "\n" * 3
    repo.commit({"src/a.py": old})
    repo.commit({"src/a.py": f"{old}total = limit + 1\n"})
    return repo


def pr_agent_review(seen):
    place = {"relevant_file": "src/a.py", "start_line": 6, "end_line": 6, "issue_header": "Possible Bug"}
    bugs = re.findall(r"bug\d+", json.dumps(seen.body))
    issues = [place | {"issue_content": f"It has {bug}."} for bug in bugs]
    return f"```yaml\n{yaml.safe_dump({'review': {'key_issues_to_review': issues}})}```"


@pytest.mark.parametrize("model", ["openai:gpt-6.2-sol", "openai:qwen3-coder", "anthropic:claude-sonnet-5-5"])
@pytest.mark.parametrize(("tool", "version"), [("aider", "0.86.2"), ("pr-agent", "0.49.0")])
def test_an_agent_without_tools_is_shown_the_changed_file(run, near, persona, tool, version, model):
    def answer(seen):
        review = findings_from(json.dumps(seen.body)).replace('"line": 2', '"line": 6')
        return review if tool == "aider" else pr_agent_review(seen)

    pull = near.pull(comments=[comment(1, line=6)])
    assert "bug1" not in json.dumps(pull["revisions"])
    result, seen = run(tool, near, *persona, pull=pull, model=model, answer=answer)
    assert (result.recall, result.precision, result.gateway.calls, result.gateway.refused) == (1, 1, 1, 0)
    assert told(seen[-1])
    assert result.settings["tool_version"] == version


@pytest.mark.parametrize(("answer", "expect"), [("review:\n  key_issues_to_review: []", 0), ("Sorry.", 75)])
def test_pr_agent_is_clean_only_where_its_model_was(run, near, answer, expect):
    pull = near.pull(comments=[comment(1, line=6)])
    result, _ = run(
        "pr-agent", near, pull=pull, model="openai:gpt-6.2-sol", answer=lambda _: answer, expect=expect
    )
    assert "exit code" in result if expect else (result.findings, result.failed_calls) == (0, 0)


RULES = """rules:
  - {id: no-eval, languages: [python], severity: ERROR, message: "Do not use eval.", pattern: "eval(...)"}
"""
GO = 'package a\n\nimport "os"\n\nfunc Old() {\n\tos.Remove("old")\n}\n'
# For each: the files before, the changed file, what is added to it, the faulty line, a word of the finding.
PYTHON = {"src/a b.py": "import os\neval(input())\n", "src/old.py": "def broken(:\n"}, "src/a b.py"
FAULTS = {
    "ruff": (*PYTHON, "print(missing)\n", 3, "Undefined", "0.17.8"),
    "bandit": (*PYTHON, "eval(input())\n", 3, "insecure", "1.9.4"),
    "semgrep": (*PYTHON, "eval(input())\n", 3, "eval.", "1.190.0"),
    "golangci-lint": (
        {"svc/go.mod": "module example.com/svc\n\ngo 1.22\n", "svc/a/a.go": GO},
        *("svc/a/a.go", '\nfunc New() {\n\tos.Chdir("new")\n}\n', 10, "os.Chdir", "2.12.2"),
    ),
}


def faulty(folder, tool, **more):
    files, path, added, line, word, _ = FAULTS[tool]
    repo = Repo(folder / "clone")
    repo.commit(files | more)
    repo.commit({path: files[path] + added, "README.md": "Not code.\n"})
    return repo, repo.pull(comments=[comment(1, line, path, body=f"Please mend {word} before merging.")])


@pytest.mark.parametrize("tool", FAULTS)
def test_a_linter_is_scored_on_the_changed_lines(run, tmp_path, tool):
    (tmp_path / "rules.yml").write_text(RULES)
    repo, pull = faulty(tmp_path, tool)
    result, _ = run(tool, repo, *(["--tool-arg", "rules.yml"] if tool == "semgrep" else []), pull=pull)
    assert (result.recall, result.findings, result.precision, result.isolation) == (1, 1, 1, "sandboxed")
    assert receipt(tmp_path)["model"]["tool"]["version"] == FAULTS[tool][-1]
    assert not [warning for warning in result.warnings if "no effect" in warning]


@pytest.mark.parametrize("tool", FAULTS)
def test_a_linter_with_nothing_to_say_is_clean(run, tmp_path, tool):
    files, path, *_ = FAULTS[tool]
    repo, clean = Repo(tmp_path / "clone"), "package a\n" if path.endswith(".go") else "total = 1\n"
    repo.commit({name: text for name, text in files.items() if name != path} | {".semgrep.yml": RULES})
    repo.commit({path: clean})
    result, _ = run(tool, repo, pull=repo.pull(comments=[comment(1, 1, path)]))
    assert (result.recall, result.findings, result.failed_calls) == (0, 0, 0)


def test_semgrep_without_rules_stops_the_run(run, tmp_path):
    repo, pull = faulty(tmp_path, "semgrep")
    assert "semgrep has no rules. Pass --tool-arg" in run("semgrep", repo, pull=pull, expect=1)[0]


def test_go_s_dependencies_come_from_a_mounted_module_cache(run, tmp_path):
    needed = "module example.com/svc\n\ngo 1.22\n\nrequire example.com/dep v1.0.0\n"
    more = {"svc/go.mod": needed, "svc/a/dep.go": 'package a\n\nimport _ "example.com/dep"\n'}
    repo, pull = faulty(
        tmp_path, "golangci-lint", **more, **{"svc/go.sum": write_module(tmp_path / "go/pkg/mod")}
    )
    assert "--mount ~/go/pkg/mod" in run("golangci-lint", repo, pull=pull, expect=75)[0]
    assert run("golangci-lint", repo, "--mount", "go/pkg/mod", pull=pull)[0].recall == 1


def write_module(cache):
    """Put example.com/dep in a module cache as `go mod download` would, and return its lines for go.sum."""
    files = {"dep.go": "package dep\n", "go.mod": "module example.com/dep\n"}

    def h1(named):
        lines = "".join(f"{sha256(text.encode()).hexdigest()}  {name}\n" for name, text in named.items())
        return "h1:" + b64encode(sha256(lines.encode()).digest()).decode()

    whole = h1({f"example.com/dep@v1.0.0/{name}": text for name, text in files.items()})
    stored = {f"example.com/dep@v1.0.0/{name}": text for name, text in files.items()}
    stored |= {"cache/download/example.com/dep/@v/v1.0.0.mod": files["go.mod"]}
    stored |= {"cache/download/example.com/dep/@v/v1.0.0.ziphash": whole}
    for name, text in stored.items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_text(text)
    return (
        f"example.com/dep v1.0.0 {whole}\nexample.com/dep v1.0.0/go.mod {h1({'go.mod': files['go.mod']})}\n"
    )


def test_conda_s_go_starts_as_a_plain_command(team):
    go = installed("golangci-lint") / "bin" / "go"
    result = team.run(review_cmd=f"{go} list fmt >&2 && echo '[]'")
    assert result.failed_calls == 0
