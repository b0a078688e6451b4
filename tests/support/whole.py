"""Made-up pull requests for the whole-PR task. A comment and a finding match if they name the same bug."""

import json
import re
import shlex
from contextlib import contextmanager

from evalkit import api
from evalkit.persona.judge.grade_question import known_findings
from tests.support.datasets import write_dataset
from tests.support.providers import provider
from tests.support.runs import write_lines


def added(count, name="value"):
    return "\n".join([f"@@ -0,0 +1,{count} @@", *(f"+{name}_{n} = {n}" for n in range(1, count + 1))])


def comment(bug, line=20, path="src/a.py", **more):
    body = f"Please mend bug{bug} before merging."
    return {"body": body, "reviewer": "alice", "commit": "c1", "path": path, "line": line} | more


def finding(bug, line=20, path="src/a.py", **more):
    return {"path": path, "line": line, "body": f"This is bug{bug}."} | more


def pull(number=1, comments=None, commits=("c1",), lines=80):
    files = [{"filename": f"src/{name}.py", "patch": added(lines, name)} for name in "ab"]
    return {
        "repo": "acme/widgets",
        "number": number,
        "comments": [comment(1)] if comments is None else comments,
        "revisions": [{"commit": commit, "files": files} for commit in commits],
    }


def prints(*findings):
    return f"echo {shlex.quote(json.dumps(findings))}"


def fenced(prompt, label):
    return prompt.partition(f"<<<BEGIN {label}>>>\n")[2].partition(f"\n<<<END {label}>>>")[0]


def same_bug(seen):
    said, review = (fenced(seen.prompt, label) for label in ("COMMENT", "REVIEW"))
    bugs = [set(re.findall(r"bug\d+", text)) for text in (said, review)]
    return json.dumps({"substantive": "thanks" not in said, "match": bool(bugs[0] & bugs[1]), "grade": "nit"})


def graded_as_told(seen):
    """A judge that knows the check's findings, and gives any other the grade that stands in its brackets."""
    if not seen.prompt.startswith("TASK: grade"):
        return same_bug(seen)
    text, diff = fenced(seen.prompt, "FINDING"), fenced(seen.prompt, "DIFF")
    known = (one for one in known_findings() if one.as_asked.diff == diff and one.body[:25] in text)
    if one := next(known, None):
        return json.dumps({"grade": "bug" if one.useful else "wrong"})
    told = re.search(r"\[(\w+)\]", text)
    return json.dumps({"grade": told[1] if told else "nit", "reason": "As told."})


def graded(grade, bug, line=60, path="src/a.py"):
    """A finding that `graded_as_told` gives this grade."""
    return {"path": path, "line": line, "body": f"This is bug{bug} [{grade}]."}


class Team:
    def __init__(self, folder, judge):
        self.folder, self.judge = folder, judge

    @property
    def matches(self):
        """The prompts of the judge's match calls."""
        return [seen.prompt for seen in self.judge.seen if seen.prompt.startswith("TASK: match")]

    def run(self, *pulls, outdir="run", findings=None, **flags):
        if findings is not None:
            lines = [{"repo": "acme/widgets", "number": 1} | one for one in findings]
            flags["findings"] = write_lines(self.folder / "findings.jsonl", lines)
        usual = {
            "task": "pr",
            "controls": "none",
            "check_judge": False,
            "grade": False,
            "judge_model": self.judge.spec("openai"),
        }
        dataset = write_dataset(self.folder, *(pulls or [pull()]))
        return api.persona_eval(dataset=dataset, outdir=self.folder / outdir, **usual | flags)


@contextmanager
def team(folder, answer=same_bug):
    with provider(answer) as judge:
        yield Team(folder, judge)
