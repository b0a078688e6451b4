"""Made-up pull requests whose comments a persona raises if it names their topic."""

import json
import shlex
from pathlib import Path

from tests.support.datasets import write_dataset

SCRIPT = Path(__file__).with_name("keyword_reviewer.awk")
PEOPLE = "alice", "bob"


def reviewer(knows=""):
    return shlex.join(["awk", "-v", f"knows={knows}", "-f", str(SCRIPT)])


def flawed_pull(number, topics=(0, 1, 2, 3), **more):
    """Alice raises the even topics and Bob the odd. Each comment has a word that no other has."""

    def changed(name, last):
        return {
            "filename": f"src/{name}.py",
            "patch": f"@@ -0,0 +1,2 @@\n+start_{name} = {number}\n+{last}()",
        }

    comments = [
        {
            "body": f"Please mend bug{topic} here, as note{number}x{topic} says that we always must.",
            "reviewer": PEOPLE[topic % 2],
            "commit": "c1",
            "path": f"src/a{topic}.py",
            "line": 2,
        }
        for topic in topics
    ]
    files = [
        changed(f"{kind}{topic}", f"{last}_{topic}")
        for topic in topics
        for kind, last in (("a", "flaw"), ("b", "fine"))
    ]
    return {
        "repo": "acme/widgets",
        "number": number,
        "comments": comments,
        "revisions": [{"commit": "c1", "files": files}],
    } | more


def _toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(key)} = {_toml(one)}" for key, one in value.items()) + " }"
    return json.dumps(value)


def write_study(folder, personas, models, judges, pulls=None, **settings):
    """`personas` are texts by name."""
    folder.mkdir(parents=True, exist_ok=True)
    write_dataset(folder, *(pulls or map(flawed_pull, range(1, 7))))
    files = {name: f"persona{at}.md" for at, name in enumerate(personas)}
    for name, text in personas.items():
        (folder / files[name]).write_text(text)
    lines = [f"{key} = {_toml(value)}" for key, value in {"dataset": "team.jsonl", **settings}.items()]
    for table, entries in (("personas", files), ("models", models), ("judges", judges)):
        lines += [f"[{table}]", *(f"{json.dumps(name)} = {_toml(entry)}" for name, entry in entries.items())]
    (folder / "STUDY.toml").write_text("\n".join(lines) + "\n")
    return folder / "STUDY.toml"
