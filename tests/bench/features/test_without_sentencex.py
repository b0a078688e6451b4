"""As on macOS under Python 3.15, where it has no wheel."""

import csv
import json
import subprocess
import sys

import pytest

from evalkit.bench.features.counts import FEATURES
from tests.support.bench import hosted, laughing, write_bench
from tests.support.providers import provider

WITHOUT = """
import sys
sys.modules["sentencex"] = None
import evalkit.api
from evalkit.cli.main import main
main()
"""


def evalkit(*args, cwd):
    return subprocess.run([sys.executable, "-c", WITHOUT, *args], cwd=cwd, capture_output=True, text=True)


def test_counting_features_says_what_to_install(tmp_path):
    (tmp_path / "answers.jsonl").write_text('{"model": "a", "response": "One. Two."}\n')
    done = evalkit("bench", "features", "answers.jsonl", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("error: counting sentences needs sentencex")
    assert "Python 3.11 to 3.14" in done.stderr


@pytest.mark.slow
def test_a_bench_runs_without_the_two_features_that_need_it(tmp_path):
    with provider(laughing) as server:
        path = write_bench(tmp_path, hosted(server, "a", "bb"), hosted(server, "j"), 20, 20, ["humorous"])
        done = evalkit("bench", "run", path, "--style-control", "--outdir", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "warning: two text features are left out" in done.stderr
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert list(record["style"]["traits"]) == ["humorous"]
    counted = [name for name in FEATURES if name not in ("sentences", "avg_sentence_length")]
    assert {tuple(means) for means in record["features"].values()} == {tuple(counted)}
    with (tmp_path / "out" / "features.csv").open(encoding="utf-8-sig") as file:
        assert {row["sentences"] for row in csv.DictReader(file)} == {""}
