"""Runs the real command in a process of its own.

That process is forked from one that has made the imports, which are most of a short command's time. Tests of
signals, limits, installs and the manual start `EVALKIT` from nothing.
"""

import json
import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import machine

EVALKIT = [sys.executable, "-m", "evalkit"]

_READ_AT_START = ("LANG", "LC_", "PYTHON", "OPENBLAS")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["__main__", "evalkit.cli.main", "evalkit.api", "evalkit.flows.bench", "evalkit.models.hosted.client"]
)


def _become_evalkit(args, env, cwd, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv[1:] = args
    runpy.run_module("evalkit", run_name="__main__")


def _forked(args, env, cwd, timeout):
    with TemporaryDirectory() as scratch:
        streams = Path(scratch, "out"), Path(scratch, "err")
        child = _FORKS.Process(target=_become_evalkit, args=(args, env, cwd or Path.cwd(), streams))
        child.start()
        try:
            child.join(timeout)
        finally:
            child.kill()
        printed = (path.read_text(encoding="utf-8") for path in streams)
        return subprocess.CompletedProcess(args, child.exitcode, *printed)


def _started(args, env, cwd, timeout):
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
    return subprocess.run([*EVALKIT, *args], env=env, cwd=cwd, timeout=timeout, **streams)


def evalkit(*args, expect=0, env=None, cwd=None, timeout=600):
    added = {name: str(value) for name, value in (env or {}).items()}
    inherits = "llama" in machine.marks or any(name.startswith(_READ_AT_START) for name in added)
    run = _started if inherits else _forked
    done = run(list(map(str, args)), os.environ | added, cwd, timeout)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def evalkit_json(*args, **options):
    return json.loads(evalkit(*args, "--json", **options).stdout)
