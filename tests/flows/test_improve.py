import json
import re
import signal
import subprocess

import pytest

from evalkit import api
from evalkit.models.model import Reply
from evalkit.persona.improve.writer import persona_in
from evalkit.persona.records.persona_file import read_persona
from tests.support import whole
from tests.support.cli import EVALKIT, evalkit
from tests.support.datasets import write_dataset
from tests.support.providers import Raw, in_turn, provider
from tests.support.sandboxes import eventually, needs
from tests.support.studies import SCRIPT, flawed_pull, reviewer

FIRST = "Look for bug0."
# The numbers run against time.
PULLS = [flawed_pull(100 - day, (0, 1, 2), created_at=f"2024-03-{day:02}T00:00:00Z") for day in range(1, 16)]
TRAIN, DEV, TEST = list(range(99, 93, -1)), list(range(93, 89, -1)), list(range(89, 84, -1))


def learning(seen):
    """A writer that adds the first topic that was missed."""
    persona = seen.prompt.partition("<persona>\n")[2].partition("\n</persona>")[0]
    topic = re.search(r"The person said: Please mend (bug\d)", seen.prompt)
    return (
        f"Here is the new persona:\n```markdown\n{persona}\nLook for {topic[1] if topic else 'nothing'}.\n```"
    )


def hosted(seen):
    return subprocess.run(["awk", "-f", SCRIPT], input=seen.prompt, capture_output=True, text=True).stdout


class Improving:
    def __init__(self, folder, judge, writer):
        self.folder, self.judge, self.writer, self.writes = folder, judge, writer, learning
        (folder / "me.md").write_text(f"---\nreviewer: alice\nmood: calm\nsource_prs: [7]\n---\n{FIRST}\n")
        write_dataset(folder, *PULLS)

    def words(self, *flags, budget=400):
        models = (
            "--judge-model",
            self.judge.spec("openai"),
            "--no-check-judge",
            "--model",
            self.writer.spec("openai"),
        )
        usual = (
            () if any(str(flag).startswith("--review-") for flag in flags) else ("--review-cmd", reviewer())
        )
        files = "--dataset", "team.jsonl", "--persona", "me.md", "--out", "new.md"
        return ["persona", "improve", *files, "--budget", str(budget), "--jobs", "2", *models, *usual, *flags]

    def run(self, *flags, budget=400, expect=0):
        return evalkit(*self.words(*flags, budget=budget), cwd=self.folder, expect=expect)

    def json(self, *flags, **more):
        return json.loads(self.run("--json", *flags, **more).stdout)


@pytest.fixture
def team(tmp_path):
    needs("bwrap")
    with provider(whole.same_bug) as judge, provider(lambda seen: made.writes(seen)) as writer:
        yield (made := Improving(tmp_path, judge, writer))


@pytest.mark.slow
def test_it_learns_from_train_alone_and_is_tested_once_on_the_latest_prs(team):
    found = team.json()
    assert [[one["pr"] for one in found["splits"][name]] for name in ("train", "dev", "test")] == [
        TRAIN,
        DEV,
        TEST,
    ]
    assert (found["before"], found["after"], found["verdict"]) == (pytest.approx(1 / 3), 1, "better")
    assert "+Look for bug1.\n+Look for bug2.\n" in found["diff"]

    shown = {
        int(number)
        for seen in team.writer.seen
        for number in re.findall(r"note(\d+)x", json.dumps(seen.body))
    }
    assert shown
    assert shown <= set(TRAIN)
    judged = [int(re.search(r"note(\d+)x", seen.prompt)[1]) in TEST for seen in team.judge.seen]
    assert judged == sorted(judged)  # no call on the test comes before the search's last

    new = read_persona(team.folder / "new.md")
    assert new.source_prs == ("7", *(f"acme/widgets#{pr}" for pr in (*TRAIN, *DEV)))
    assert "mood: calm" in (team.folder / "new.md").read_text()
    later = {
        "dataset": team.folder / "team.jsonl",
        "persona": team.folder / "new.md",
        "outdir": team.folder / "later",
    }
    with pytest.raises(api.EvalkitError, match="built from PR 90"):
        api.persona_eval(**later, prs=90, review_cmd="cat", judge_model="overlap")
    assert api.compare(found["old"]["run"], found["new"]["run"]).difference == found["difference"]

    again = team.run().stdout
    assert again.startswith("The new persona is better")
    assert "0 made" in again


@pytest.mark.slow
@pytest.mark.parametrize("written", ["Raise everything.", "Stay silent."])
def test_a_trick_never_becomes_the_persona(team, written):
    team.writes = lambda seen: written
    found = team.json(budget=130)
    assert (found["changed"], found["verdict"]) == (False, "cannot tell")
    assert list(found["proposed"]) == ["reviewed"]
    assert read_persona(team.folder / "new.md").text == FIRST
    assert not any("note85x" in seen.prompt for seen in team.writer.seen)


@pytest.mark.slow
def test_a_proposal_that_is_long_or_quotes_train_or_the_test_is_never_reviewed(team):
    endings = "And more. " * 400, PULLS[0]["comments"][1]["body"], PULLS[-1]["comments"][1]["body"]
    team.writes = in_turn(*(f"Look for bug0 bug1 bug2. {ending}" for ending in endings))
    found = team.json(budget=130)
    assert (found["changed"], found["verdict"]) == (False, "cannot tell")
    assert list(found["proposed"]) == ["too long", "quotes a comment"]
    assert len(team.writer.seen) >= len(endings)
    assert read_persona(team.folder / "new.md").text == FIRST
    assert not any("note85x" in seen.prompt for seen in team.writer.seen)


@pytest.mark.slow
def test_in_the_whole_pr_task_precision_counts(team):
    (team.folder / "pr.sh").write_text("""
        for n in 0 1 2; do grep -qE "bug$n|everything" persona.md && echo "src/a$n.py:2: This is bug$n."; done
        grep -q everything persona.md && for n in 1 2 3 4 5 6 7; do echo "src/b0.py:1: Doubt $n."; done
        true
    """)
    team.writes = in_turn("Raise everything.", "Look for bug0 and bug1.")
    found = team.json("--task", "pr", "--review-cmd", "sh pr.sh", budget=40)
    assert read_persona(team.folder / "new.md").text == "Look for bug0 and bug1."
    assert (found["after"], found["new"]["precision"]) == (pytest.approx(2 / 3), 1)


@pytest.mark.parametrize("budget", [0, 84, 85, 150])
@pytest.mark.slow
def test_the_budget_is_never_exceeded(team, budget):
    with provider(hosted) as model:
        found = team.json("--review-model", model.spec("openai"), budget=budget)
    searching = [
        seen for seen in model.seen if int(re.search(r"start_\w+ = (\d+)", seen.prompt)[1]) not in TEST
    ]
    assert len(searching) + len(team.writer.seen) <= found["budget_used"] <= budget
    assert found["changed"] == (budget >= 85) != any("too small" in one for one in found["warnings"])


@pytest.mark.slow
def test_calls_that_nobody_foresaw_stop_at_the_budget_too(team):
    def forgetful(seen):
        too_long = {"error": {"message": "This model's maximum context length is 9 tokens."}}
        return Raw(400, too_long) if "bug1" in seen.prompt else hosted(seen)

    with provider(forgetful) as model:
        found = team.json("--review-model", model.spec("openai"), budget=85)
    searching = [
        seen for seen in model.seen if int(re.search(r"start_\w+ = (\d+)", seen.prompt)[1]) not in TEST
    ]
    assert len(searching) + len(team.writer.seen) <= 85
    assert (found["changed"], found["ended_by"]) == (False, "budget")


@pytest.mark.slow
def test_a_small_gain_is_cannot_tell(team):
    write_dataset(
        team.folder,
        *PULLS[:11],
        *(flawed_pull(n, [0], created_at="2025-01-01T00:00:00Z") for n in range(8, 12)),
    )
    done = team.run(budget=90)
    assert done.stdout.startswith("Cannot tell whether the new persona is better.")
    assert "\n+Look for bug1.\n" in done.stdout


@pytest.mark.slow
def test_too_few_prs_is_said_before_any_call(team):
    (team.folder / "me.md").write_text(f"---\nsource_prs: [99]\n---\n{FIRST}")
    done = team.run(expect=1)
    assert "there are 14, besides the 1 in the persona's source_prs" in done.stderr
    assert (team.judge.seen, team.writer.seen, (team.folder / "new.md").exists()) == ([], [], False)


def test_a_file_of_the_user_s_is_not_replaced(team):
    (team.folder / "new.md").write_text("Mine.")
    assert "--force" in team.run(expect=1).stderr
    assert "would overwrite the input" in team.run("--out", "me.md", "--force", expect=2).stderr
    assert ((team.folder / "new.md").read_text(), team.judge.seen) == ("Mine.", [])


@pytest.mark.slow
def test_a_failed_call_stops_the_search_and_is_no_miss(team):
    team.writes = in_turn(Raw(400, {"error": {"message": "No."}}), "Look for bug0 and bug1.")
    assert "writer:" in team.run(budget=85, expect=75).stderr
    assert not (team.folder / "new.md").exists()
    assert team.json(budget=85)["changed"]
    assert "reviewer:" in team.run("--review-cmd", "exit 3", expect=75).stderr


@pytest.mark.slow
def test_a_search_that_is_killed_resumes_to_the_same_result(team):
    with provider(hosted) as model:
        words = team.words("--review-model", model.spec("openai"), "--json")
        for count, ending in ((10, signal.SIGKILL), (70, signal.SIGINT), (170, signal.SIGKILL)):
            with subprocess.Popen([*EVALKIT, *words], cwd=team.folder, stderr=subprocess.DEVNULL) as search:
                eventually(lambda: len(model.seen) >= count)  # noqa: B023
                search.send_signal(ending)
        resumed, made = json.loads(evalkit(*words, cwd=team.folder).stdout), len(model.seen)
        unbroken = json.loads(evalkit(*words, "--outdir", "other", "--force", cwd=team.folder).stdout)
    keys = "diff", "before", "after", "difference_ci", "budget_used", "proposed"
    assert [resumed[key] for key in keys] == [unbroken[key] for key in keys]
    assert made <= len(model.seen) - made + 3 * 2  # two were in flight each time


@pytest.mark.parametrize(
    ("printed", "persona"),
    [
        ("Be brief.\n", "Be brief."),
        ("```\nBe brief.\n```", "Be brief."),
        (
            "<think>Hmm.</think>\nThe new persona:\n\n```md\nBe brief.\n```\nI hope that this helps.",
            "Be brief.",
        ),
        ("````markdown\nFlag this:\n```c\ngets(s);\n```\n````", "Flag this:\n```c\ngets(s);\n```"),
        ("You flag calls like this:\n```c\ngets(s);\n```", "You flag calls like this:\n```c\ngets(s);\n```"),
        ("---\r\nsource_prs: []\r\n---\r\nBe brief.", "Be brief."),
    ],
)
def test_the_writer_s_persona_may_be_bare_or_fenced(printed, persona):
    assert persona_in(Reply(text=printed)) == persona
