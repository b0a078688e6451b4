"""Agents for tests, and the model that they talk to. Run as a module, this installs mini-swe-agent."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from evalkit.store.digests import digest
from evalkit.store.home import downloads
from evalkit.store.locks import waiting_lock
from tests.support.answers import Answer
from tests.support.machine import CHECKOUT, marked, missing

KEY = "sk-the-real-key-0123456789"
MANUAL = CHECKOUT / "docs" / "guides" / "an-agent.md"

# Requests for scripted_agent.py.
HELLO = {"model": "theirs", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
CHAT, MESSAGES = ({"path": f"/v1/{path}", "body": HELLO} for path in ("chat/completions", "messages"))
RESPONSES = {"path": "/v1/responses", "body": {"model": "theirs", "input": "Hello"}}
STREAM = CHAT | {"body": HELLO | {"stream": True}}

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def sdk_agent(*words):
    return shlex.join([sys.executable, str(Path(__file__).with_name("sdk_agent.py")), *words])


def scripted_agent():
    return f"python3 {shlex.quote(str(Path(__file__).with_name('scripted_agent.py')))}"


def findings_from(text):
    bugs = re.findall(r"bug\d+", text)
    return json.dumps([{"path": "src/a.py", "line": 2, "body": f"The helper has {bug}."} for bug in bugs])


def reads_the_helper(seen):
    """A model that finds only what its tool shows it."""
    if (result := seen.tool_result) is None:
        return Answer("Let me look.", tool="bash", arguments={"command": "cat repo/lib/helper.py"})
    return findings_from(result)


def recipe(name):
    """A block of the manual, by the mark above it."""
    return re.search(f"<!-- {name} -->\n```\\w+\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)[1]


def _install_mini():
    commands = recipe("install")
    folder = downloads() / f"agent-{digest(commands, sys.version)[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with waiting_lock(folder / "lock"):
        if not (folder / "installed").exists():
            env = os.environ | {"PATH": PATH, "UV_VENV_CLEAR": "1", "UV_PYTHON": sys.executable}
            subprocess.run(["sh", "-ec", commands], cwd=folder, env=env, check=True)
            (folder / "installed").touch()
    return folder / "mini"


def mini_swe_agent():
    """Its venv, made once by the manual's own commands."""
    marked("slow")
    try:
        return _install_mini()
    except subprocess.CalledProcessError as cause:
        missing(f"mini-swe-agent could not be installed: {cause}")


if __name__ == "__main__":
    _install_mini()
