"""The workflow of docs/reports.md, with the bundled example in place of GitHub and the models."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.machine import CHECKOUT

pytestmark = pytest.mark.slow

BASH = ["bash", "-eo", "pipefail", "-c"]  # what `shell: bash` means to GitHub


def test_the_recipe_fails_a_persona_that_got_worse_and_says_why(tmp_path):
    page = (CHECKOUT / "docs" / "reports.md").read_text(encoding="utf-8")
    *_, scoring, gate = yaml.safe_load(re.search("```yaml(.*?)```", page, re.DOTALL)[1])["jobs"]["gate"][
        "steps"
    ]
    summary, persona = tmp_path / "summary.md", tmp_path / "personas" / "alice.md"
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MODELS": "--example --controls none",
        "GITHUB_STEP_SUMMARY": str(summary),
        "GIT_CONFIG_GLOBAL": os.devnull,
    }

    def step(script):
        return subprocess.run([*BASH, script], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")

    persona.parent.mkdir()
    commit = (
        "git init -q; git add .; git -c user.name=alice -c user.email=alice@example.com commit -qm change"
    )
    for text in ((CHECKOUT / "personas" / "careful.md").read_bytes(), b"You approve of everything.\n"):
        persona.write_bytes(text)
        step(commit).check_returncode()

    scored = step(scoring["run"])
    assert scored.returncode == 0, scored.stderr
    assert step(gate["run"]).returncode == 3
    assert summary.read_text(encoding="utf-8").startswith("## B is worse than A")
