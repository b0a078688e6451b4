import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from evalkit.errors import EvalkitError
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_subject
from evalkit.models.spec import parse_command
from tests.support.machine import CHECKOUT, missing


def texts(run):
    return [reply.get("text") for reply in run["replies"]]


def workers(replies):
    return {reply["worker"] for reply in replies}


@pytest.mark.ray
def test_two_nodes_give_a_local_runs_results_and_one_may_be_lost(tmp_path):
    """One test, since a cluster is slow to start."""
    if not find_spec("ray"):
        missing("the ray extra is not installed")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        missing("unshare cannot make a network namespace")
    done = subprocess.run(
        ["unshare", "-rn", sys.executable, "-m", "tests.support.cluster", tmp_path],
        cwd=CHECKOUT,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    happened = json.loads(done.stdout)
    local, spread, stopped = (happened[case] for case in ("local", "spread", "stopped"))

    assert texts(local) == [f"ITEM {n}\npersona {n}" for n in range(24)]
    assert texts(spread) == texts(local)
    assert spread["fingerprint"] == local["fingerprint"]
    assert len(workers(spread["replies"])) == 2
    assert all(reply["probed"] for reply in spread["replies"])

    assert happened["whole"] == {"findings": 6, "remote": True}

    assert texts(stopped) == texts(local)
    assert (len(workers(stopped["replies"])), len(workers(stopped["replies"][-4:]))) == (2, 1)
    assert "was lost" in done.stderr

    for case, code, said in [
        ("no sandbox", 70, "on the Ray node"),
        ("other model", 1, "has another model"),
        ("no cluster", 1, "cannot join"),
        ("no address", 2, "HOST:PORT"),
    ]:
        assert happened[case]["exit"] == code
        assert said in happened[case]["message"]


def test_without_the_extra_ray_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(EvalkitError, match=r"blind-evalkit\[ray\]"):
        open_subject(parse_command("cat"), ModelSettings(ray="127.0.0.1:9"))
