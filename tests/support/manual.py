"""Follows a page of the manual as a reader would, with GitHub and the providers on loopback.

A `sh` block is run, and a `text` block after it shows lines of what it printed, with … for what is left out.
A block that the text says to save is saved. A comment above a block gives its exit code, or names what the
reader does by hand first.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evalkit.persona.judge.questions import known_pairs
from evalkit.store.digests import digest
from tests.support.bench import is_verdict, laughing
from tests.support.example_history import build_history
from tests.support.github import COMMIT, GitHubStandIn, comment
from tests.support.labels import items_of
from tests.support.machine import CHECKOUT
from tests.support.providers import provider
from tests.support.runs import write_lines
from tests.support.whole import fenced, graded_as_told, same_bug

DOCS = CHECKOUT / "docs"
_BLOCK = re.compile(r"(?ms)(?:this as `([^`\n]+)`[^\n]*\n\n)?(?:^<!-- ([^\n]*) -->\n)?^```(\w+)\n(.*?)^```")


class Block(NamedTuple):
    file: str
    mark: str
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text(encoding="utf-8"))]


def absent_lines(shown, printed):
    """Those that are not in `printed`, in order. Spacing and line breaks may differ."""
    rest, absent = " ".join(printed.split()), []
    for part in filter(None, (" ".join(part.split()) for part in re.split("[\n…]", shown))):
        _, found, after = rest.partition(part)
        rest = after if found else rest
        absent += [] if found else [part]
    return absent


def sound_judge(seen):
    known = [pair.match for pair in known_pairs() if pair.candidate == fenced(seen.prompt, "REVIEW")]
    return json.dumps({"match": known[0]}) if known else same_bug(seen)


def _any_role(seen):
    if seen.prompt.startswith(("TASK: triage", "TASK: match")):
        return sound_judge(seen)
    if seen.prompt.startswith("TASK: grade"):
        is_bug = "This is bug" in fenced(seen.prompt, "FINDING")
        return json.dumps({"grade": "bug"}) if is_bug else graded_as_told(seen)
    if seen.prompt.startswith("TASK: write-questions"):
        return json.dumps([digest(seen.prompt, number) for number in range(10)])
    if seen.prompt.startswith(("TASK: improve", "Below are")):
        return "You look for flaws, and name each one."
    if flaw := re.search(r"\+\+\+ b/(src/b.py)\n@@ .*\n.*flaw_(\d+)", seen.prompt):
        return f"{flaw[1]}:1: This is bug{flaw[2]}."
    if flaw := re.search(r"<diff>\n--- a/src/a.py\n(?:.*\n){3}.*flaw_(\d+)", seen.prompt):
        return f"src/a.py:2: This is bug{flaw[1]}."
    if "Keep the customer happy" in str(seen.body.get("system")):
        return laughing(seen) + " ha!" * (len(seen.prompt) % 3 == 0)
    if not is_verdict(seen) and (flaw := re.search(r"flaw_(\d+)", seen.prompt)):
        return f"This is bug{flaw[1]}."
    return "(clean)" if "fine_" in seen.prompt or "\n<diff>\n" in seen.prompt else laughing(seen)


def _acme():
    github = GitHubStandIn()
    for number in range(1, 31):
        flawed, fine = (f"@@ -0,0 +1,2 @@\n+start = 0\n+{name}_{number}()" for name in ("flaw", "fine"))
        place = {"path": "src/a.py", "diff_hunk": flawed, "original_line": 2}
        comments = [
            comment("coderabbitai[bot]", f"This is bug{number}.", **place),
            comment(
                "alice",
                f"Please mend bug{number} first.",
                **place,
                created_at=f"2024-01-01T00:00:{number:02}.5Z",
            ),
        ]
        github.add_pull("acme/api", number, comments, diffs={COMMIT: {"src/a.py": flawed, "src/b.py": fine}})
    return github


def _label(folder):
    """The stand-in judge has to be better than a coin, so its own check's pairs are added."""
    path = folder / "pairs.jsonl"
    exported = [json.loads(line) | {"match": False} for line in path.read_text(encoding="utf-8").splitlines()]
    lines = [*map(json.dumps, exported), *(pair.model_dump_json() for pair in known_pairs())]
    path.write_text("\n".join(lines), encoding="utf-8")


def _label_on_the_page(folder):
    """The reader stops after 15 items, and sees a match wherever the two texts share two long words."""

    def label(item):
        said, found = (set(re.findall(r"\w{6,}", item[text].lower())) for text in ("comment", "review"))
        return {"id": item["id"], "match": len(said & found) > 1}

    write_lines(folder / "labels.jsonl", map(label, items_of(folder / "eval-run")[:15]))


def _write_logs(folder):
    """Write two models' logs of the same 60 questions. The stand-in judge counts their laughs."""
    for name, laughs in (("march", lambda number: number % 4), ("june", lambda number: 1 + number % 5)):
        lines = (
            {"prompt": f"Question {n}?", "completion": "An answer. " * 100 + "ha!" * laughs(n)}
            for n in range(60)
        )
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def _clone(folder):
    """Return a clone of the reader's own project, with an agent that needs the tree and finds nothing."""
    clone = build_history(folder / "shelfmark")
    (clone / "review-agent").write_text("#!/bin/sh\ntest -f repo/README.md && echo '(clean)'\n")
    (clone / "review-agent").chmod(0o755)
    return clone


class Reader(NamedTuple):
    folder: Path
    env: dict

    def run(self, commands, expect=0):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", commands], cwd=self.folder, env=self.env, **streams
        )
        assert done.returncode == expect, f"{commands}\n{done.stdout}"
        return done.stdout

    def follow(self, steps):
        printed, user = "", self
        for file, mark, language, text in steps:
            if mark == "labelled":
                _label(user.folder)
            if mark == "labelled on the page":
                _label_on_the_page(user.folder)
            if mark == "with logs":
                _write_logs(user.folder)
            if mark == "in a clone":
                user = user._replace(folder=_clone(user.folder))
            if file:
                (user.folder / file).write_text(text, encoding="utf-8")
            elif language == "sh":
                printed = user.run(text, int(mark.split()[1]) if mark.startswith("exit") else 0)
            elif language == "text":
                assert not (absent := absent_lines(text, printed)), f"{absent} is not in:\n{printed}"


@contextmanager
def reader(folder):
    """In what stands for a clone that is installed."""
    for name in ("scripts", "evalkit", "pyproject.toml", "requirements.lock"):
        (folder / name).symlink_to(CHECKOUT / name)
    (folder / ".venv").mkdir()
    (folder / ".venv" / "bin").symlink_to(Path(sys.executable).parent)
    stamp = "cat pyproject.toml requirements.lock | cksum >.venv/.installed-core"  # so setup installs nothing
    subprocess.run(["sh", "-c", stamp], cwd=folder, check=True)
    shutil.copytree(CHECKOUT / "personas", folder / "personas")
    with _acme() as github, provider(_any_role) as models:
        yield Reader(
            folder,
            os.environ
            | {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "GITHUB_API_URL": github.url,
                **{f"GIT_{role}_NAME": "Reader" for role in ("AUTHOR", "COMMITTER")},
                "EMAIL": "reader@example.com",
                "ANTHROPIC_BASE_URL": models.url,
                "OPENAI_BASE_URL": f"{models.url}/v1",
            }
            | dict.fromkeys(("GH_TOKEN", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "a-key-for-the-stand-ins"),
        )
