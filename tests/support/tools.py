"""The real tools, installed by the commands that `evalkit tools` prints. As a module, it installs CI's."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from evalkit.checkup.tools import list_tools
from evalkit.persona.tools.choice import ChosenTool
from evalkit.store.locks import waiting_lock
from tests.support.machine import marked, missing

IN_CI = ("claude", "codex", "mini-swe-agent", "ruff", "semgrep")
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # it has uv


def install(name):
    """Run the tool's install command, unless that very command has run before. Return its folder."""
    (status,), folder = list_tools(name).tools, ChosenTool.named(name).preset.folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with waiting_lock(folder.with_name(f"{name}.lock")):
        mark = folder / "installed-by"
        if not (mark.exists() and mark.read_text() == status.install):
            subprocess.run(["sh", "-ec", status.install], env=os.environ | {"PATH": PATH}, check=True)
            mark.write_text(status.install)
    return folder


def installed(name):
    """The tool's folder. Those that CI leaves out are tested only with EVALKIT_TEST_ALL_TOOLS=1."""
    marked("slow")
    if name not in IN_CI and not os.environ.get("EVALKIT_TEST_ALL_TOOLS"):
        pytest.skip(f"{name} is tested with EVALKIT_TEST_ALL_TOOLS=1")
    try:
        return install(name)
    except subprocess.CalledProcessError as cause:
        missing(f"{name} could not be installed: {cause}")


if __name__ == "__main__":
    for tool in sys.argv[1:] or IN_CI:
        install(tool)
