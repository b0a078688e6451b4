"""Whatever is made for sharing holds a command's program and a digest, and no other word of its line."""

import json
import re
import shlex

import pytest

from evalkit.models.command.public_name import public_name
from evalkit.notices import Stage
from evalkit.report.sharing import without_commands
from evalkit.store.records import RecordWithNotices
from tests.support.cli import evalkit, evalkit_json
from tests.support.datasets import write_dataset

LINE = "DB_PASS=HUSH1 curl -u 'alice:HUSH2' `echo HUSH3`"


@pytest.mark.parametrize(
    ("line", "program"),
    [
        (LINE, "curl"),
        ("/opt/HUSH/bin/agent HUSH", "agent"),
        ("A='x HUSH' B=\"y HUSH\" C=$HUSH ./run.sh HUSH", "run.sh"),
        ("cd /HUSH && export A=HUSH; env B=HUSH python3 -c HUSH", "python3"),
        ("env -u HUSH agent", "env"),
        ("cat|grep HUSH", "cat"),
        ("A=x\\ HUSH agent", ""),
        ('A="$(echo "x HUSH y")" agent', ""),
        ("A=(x HUSH) agent", ""),
        ("A=${B:-x HUSH y} agent", ""),
        ("A=$'x\\' HUSH ' agent", ""),
        ("# HUSH\nagent", ""),
        ("$HUSH", ""),
    ],
)
def test_a_command_is_its_program_and_a_digest(line, program):
    name = public_name(line)
    assert re.fullmatch(rf"{program} ?\[command [0-9a-f]{{8}}\]", name)
    assert public_name(name) == name != public_name(f"{line} more")
    assert public_name(agent := public_name(f"{line} with openai:m")) == agent == f"{name} with openai:m"


@pytest.mark.parametrize(
    "name",
    ["overlap", "llama:my model.gguf", "openai:m@http://localhost:1", "a vote of a, b", "posted by bot", ""],
)
def test_any_other_name_stays(name):
    assert public_name(name) == name


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"`{LINE}` cannot start on this machine: bash: HUSH\nCheck it.", "]` cannot start on this machine."),
        (
            f"until they are made. The first: `{LINE}` cannot start in the bwrap sandbox: HUSH",
            "`curl [command",
        ),
        (f"until they are made. The first: `{LINE}", "cannot start"),
        (
            "j: the command ended with exit code 2. Its stderr ends: HUSH\nHUSH Its stdout ends: HUSH",
            "code 2.",
        ),
        (f"The calibration measured {LINE} under other rules, so", "measured curl [command"),
        (f"evalkit judge a --judge-cmd {shlex.quote(LINE)} --review-chars 9", "COMMAND --review-chars 9"),
    ],
)
def test_a_message_loses_the_line_and_the_output(text, kept):
    shared = without_commands(RecordWithNotices(notices=(Stage.RESULT.warning("any", text),)))
    assert "HUSH" not in shared.warnings[0]
    assert kept in shared.warnings[0]
    assert without_commands(shared) == shared


VERDICT = json.dumps({"substantive": True, "match": True, "winner": "A"})
WORKS = "X=HUSH1 sh -c 'cat >/dev/null; echo Close the file.' -u alice:HUSH2"
FAILS = "sh -c 'echo \"$@\" >&2; exit 2' sh -u alice:HUSH3"
ABSENT = "no-such-program HUSH4"
JUDGE = f"X=HUSH5; cat >/dev/null; echo '{VERDICT}'"


def assert_all_are_hushed(folder, *runs):
    texts = {path: path.read_text() for end in ("html", "md", "csv") for path in folder.rglob(f"*.{end}")}
    texts |= {run: evalkit("report", run, "--format", "markdown").stdout for run in runs}
    assert not [name for name, text in texts.items() if "HUSH" in text]
    assert all("HUSH" in (run / "run.json").read_text() for run in runs)


@pytest.mark.slow
def test_no_page_baseline_or_calibration_of_a_persona_eval_holds_a_line(tmp_path):
    good, bad, baseline, calibration = (tmp_path / name for name in ("good", "bad", "b.json", "c.json"))
    flags = "--dataset", write_dataset(tmp_path), "--judge-cmd", JUDGE, "--controls", "none"
    evalkit("persona-eval", *flags, "--broker-cmd", WORKS, "--outdir", good)
    evalkit("persona-eval", *flags, "--broker-cmd", FAILS, "--outdir", bad, expect=75)
    for end in ("html", "md"):
        evalkit("compare", good, bad, "--out", tmp_path / f"compare.{end}", expect=75)
        evalkit("history", "--out", tmp_path / f"history.{end}")
    assert_all_are_hushed(tmp_path, good, bad)

    evalkit("baseline", good, "--out", baseline)
    compared = evalkit_json("compare", baseline, good)
    assert (compared["changed"], compared["a"]["model"]) == ([], compared["b"]["model"])
    pair = {"code": "x", "real_comment": "y", "candidate": "z", "match": True}
    (labels := tmp_path / "labels.jsonl").write_text(json.dumps(pair))
    evalkit("calibrate", labels, "--judge-cmd", JUDGE, "--out", calibration)
    assert "HUSH" not in baseline.read_text() + calibration.read_text()


def entries(key, **commands):
    return "".join(f"{name} = {{ {key} = {json.dumps(line)} }}\n" for name, line in commands.items())


@pytest.mark.slow
def test_no_page_or_table_of_a_study_holds_a_line(tmp_path):
    (file := tmp_path / "STUDY.toml").write_text(
        f'dataset = "{write_dataset(tmp_path)}"\ncontrols = "none"\n'
        f"[models]\n{entries('broker_cmd', a=WORKS, b=FAILS, c=ABSENT)}[judges]\n{entries('cmd', j=JUDGE)}"
    )
    evalkit("study", file, "--outdir", tmp_path / "run", expect=75)
    assert_all_are_hushed(tmp_path, tmp_path / "run")


@pytest.mark.slow
def test_no_page_or_table_of_a_bench_holds_a_line(tmp_path):
    (tmp_path / "q.jsonl").write_text(json.dumps({"id": "q", "trait": "slop", "question": "Why?"}))
    (file := tmp_path / "BENCH.toml").write_text(
        'anchor = "a"\nquestions = "q.jsonl"\n'
        f"[models]\n{entries('broker_cmd', a=WORKS, b=FAILS, name=WORKS + '2')}"
        f"[judges]\n{entries('cmd', j=JUDGE)}"
    )
    evalkit("bench", "run", file, "--outdir", tmp_path / "run", expect=75)
    assert_all_are_hushed(tmp_path, tmp_path / "run")
