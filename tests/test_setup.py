"""scripts/setup on a Python that lacks pip. A pip that installs nothing keeps it off the network."""

import shutil
import subprocess
import sys

import pytest

from tests.support.machine import CHECKOUT

# Any Python that the script starts loses its ensurepip, and a pip unless it is the venv's own.
STOCK = """
import sys
sys.modules["ensurepip"] = None
if sys.prefix == sys.base_prefix:
    sys.modules["pip"] = None
"""
PIP = """
import os, sys
sys.exit("install" in sys.argv and os.path.exists("offline"))
"""


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in ("scripts/setup", "pyproject.toml", "requirements.lock"):
        shutil.copy(CHECKOUT / name, tmp_path / name)
    (tmp_path / "bin").mkdir()
    for name in ("cat", "cksum", "cp", "dirname", "mkdir", "rm", "touch"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin" / "sitecustomize.py").write_text(STOCK)
    return tmp_path


def offer_pip(clone):
    (clone / "pip.txt").write_text(PIP)
    (clone / "bin" / "uv").write_text('#!/bin/sh\ncp pip.txt "$(echo .venv/lib/*/site-packages)/pip.py"\n')
    (clone / "bin" / "uv").chmod(0o755)


def set_up(clone):
    env = {"PATH": clone / "bin", "PYTHONPATH": clone / "bin", "PYTHON": sys.executable}
    return subprocess.run([clone / "scripts" / "setup"], env=env, capture_output=True, text=True)


def test_without_any_pip_it_prints_one_command_and_the_next_try_works(clone):
    done = set_up(clone)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("  sudo apt-get update && sudo apt-get install -y python3")
    offer_pip(clone)
    assert set_up(clone).returncode == 0
    assert set_up(clone).stderr == ""


def test_what_a_failed_install_left_is_cleared(clone):
    offer_pip(clone)
    (clone / "offline").touch()
    assert "pip could not install evalkit" in set_up(clone).stderr
    (clone / ".venv" / "half").touch()
    (clone / "offline").unlink()
    assert set_up(clone).returncode == 0
    assert not (clone / ".venv" / "half").exists()


def test_a_finished_venv_is_kept_until_its_python_is_gone(clone):
    offer_pip(clone)
    set_up(clone)
    (clone / ".venv" / "mine").touch()
    (clone / "requirements.lock").write_text("")
    assert set_up(clone).returncode == 0
    assert (clone / ".venv" / "mine").exists()
    (clone / ".venv" / "bin" / "python").unlink()
    (clone / ".venv" / "bin" / "python").symlink_to("/gone")
    assert set_up(clone).returncode == 0
    assert (clone / ".venv" / "bin" / "python").exists()
