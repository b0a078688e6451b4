"""Past each stated limit the real command refuses, with little memory and time to do it in."""

import json
import os
import resource
import subprocess

import pytest

from evalkit import limits
from tests.support.cli import EVALKIT
from tests.support.runs import Run, read_lines, write_lines

pytestmark = pytest.mark.slow

MEMORY_BYTES = 1024 * limits.MIB
CPU_SECONDS = 30
HUGE = 8 * MEMORY_BYTES

CALIBRATE = "calibrate {} --judge-model overlap"
REVIEW = "review {} out.jsonl --broker-cmd cat"
REVIEW_WITH = "review blind/api-7.hunks.jsonl out.jsonl --broker-cmd cat "
JUDGE = "judge reviews/api-7.review.jsonl {} out.jsonl --judge-model overlap"


def _cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def capped(command, *, expect, stdin=subprocess.DEVNULL):
    # Each thread reserves address space, in OpenBLAS and in malloc, and their number follows the cores.
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(
        [*EVALKIT, *command.split()], stdin=stdin, capture_output=True, text=True, env=env, preexec_fn=_cap
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stderr
    return done.stderr


@pytest.fixture(autouse=True)
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = Run(tmp_path, {7: ["Close the file handle."]})
    write_lines(made.reviews, [{"id": 0, "review": "Close the file handle."}])
    return made


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("command", "code", "mib"),
    [
        (REVIEW, 70, 256),
        (JUDGE.format("truth/api-7.jsonl") + " --calibration {}", 1, 256),
        ("bench rate {} --anchor a", 1, 256),
        (REVIEW_WITH + "--persona {}", 1, 1),
        (REVIEW_WITH + "--review-prompt {}", 1, 1),
        ("bench run {}", 1, 1),
    ],
    ids=["JSONL", "JSON", "CSV", "persona", "prompt", "BENCH.toml"],
)
def test_a_file_over_its_limit_is_refused_unread(tmp_path, command, code, mib):
    sparse(tmp_path / "huge", HUGE)
    assert f"huge is over the limit of {mib} MiB" in capped(command.format("huge"), expect=code)


def test_a_line_over_the_limit_is_refused(tmp_path):
    sparse(tmp_path / "long", limits.FILE_BYTES)
    assert "long, line 1 is over the limit of 16 MiB" in capped(CALIBRATE.format("long"), expect=1)


def test_a_pipe_without_end_is_refused_at_the_limit_of_a_file():
    with subprocess.Popen(["yes", " " * 50_000], stdout=subprocess.PIPE) as endless:
        said = capped(CALIBRATE.format("/dev/stdin"), expect=1, stdin=endless.stdout)
    assert "over the limit of 256 MiB" in said


@pytest.mark.parametrize(
    ("command", "code", "line", "key"),
    [
        (REVIEW, 70, {"path": "a"}, "diff_hunk"),
        (JUDGE, 1, {"body": "a"}, "diff_hunk"),
        (JUDGE, 1, {}, "body"),
    ],
    ids=["blind hunk", "the truth's hunk", "comment"],
)
def test_a_hunk_or_comment_over_the_limit_is_refused(tmp_path, command, code, line, key):
    write_lines(tmp_path / "big", [{"id": 0, **line, key: "+" * (limits.HUNK_CHARS + 1)}])
    assert f'line 1: "{key}" is over the limit of 1 MiB' in capped(command.format("big"), expect=code)


def test_output_without_end_is_a_failed_call(tmp_path):
    assert "limit of 1 MiB" in capped("review blind/api-7.hunks.jsonl out.jsonl --broker-cmd yes", expect=75)
    assert read_lines(tmp_path / "out.jsonl")[0]["review"] == "(reviewer error)"


@pytest.mark.parametrize(("levels", "code"), [(200, 0), (202, 1), (1_000_000, 1)])
def test_json_may_nest_as_deep_as_stated_and_no_deeper(tmp_path, levels, code):
    line = json.dumps({"id": 0, "body": "Close the file handle.", "more": None})
    (tmp_path / "deep").write_text(line.replace("null", "[" * (levels - 1) + "]" * (levels - 1)))
    assert ("limit of 200 levels" in capped(JUDGE.format("deep"), expect=code)) == bool(code)


def test_front_matter_that_nests_without_end_is_refused(tmp_path):
    (tmp_path / "deep.md").write_text("---\na: " + "[" * 500_000 + "\n---\nBe strict.")
    assert "not valid YAML" in capped(REVIEW_WITH + "--persona deep.md", expect=1)
