"""Runs the real command, as a user would."""

import json
import os
import subprocess
import sys

EVALKIT = [sys.executable, "-m", "evalkit"]


def evalkit(*args, expect=0, env=None, cwd=None, timeout=600):
    done = subprocess.run(
        [*EVALKIT, *map(str, args)],
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=cwd,
        timeout=timeout,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def evalkit_json(*args, **options):
    return json.loads(evalkit(*args, "--json", **options).stdout)
