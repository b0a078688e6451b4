"""Whatever could change a command's answers changes its fingerprint, or stops the run."""

import os
from pathlib import Path

import pytest

from evalkit.errors import IntegrityError
from evalkit.models.command.shell import open_host_command, open_sandboxed_command
from evalkit.models.model import ModelSettings, Request
from evalkit.models.runner import Runner
from evalkit.store.cache import open_cache
from tests.support.sandboxes import needs


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fingerprint(command, **variables):
    with open_host_command(command, ModelSettings(), {"PATH": os.environ["PATH"], **variables}) as model:
        model(Request("prompt"))
        return model.identity.fingerprint


@pytest.mark.parametrize(
    "command",
    ["echo a $MODEL", 'echo "a ${MODEL:-x}"', "sh -c 'echo a $MODEL'", "echo a; printenv MODEL; true"],
)
def test_a_variable_that_the_line_names_is_part_of_its_identity(command):
    assert len({fingerprint(command), fingerprint(command, MODEL="a"), fingerprint(command, MODEL="b")}) == 3
    assert fingerprint(command, MODEL="a", OTHER="1") == fingerprint(command, MODEL="a", OTHER="2")


@pytest.mark.parametrize("name", ["output-style.md", "state.json", "trace-rules.txt", "out", "call.log.txt"])
@pytest.mark.parametrize("command", ["cat {}", "grep . {}"])
def test_an_input_whose_name_looks_like_a_log_s_is_followed(name, command):
    found = set()
    for text in ("first", "second"):
        Path(name).write_text(text)
        found.add(fingerprint(command.format(name)))
    assert len(found) == 2


@pytest.mark.parametrize(
    "change", [lambda rules: rules.write_text("second"), lambda rules: rules.with_name("b").touch()]
)
def test_editing_a_mount_stops_the_run_and_no_later_answer_is_kept(tmp_path, change):
    (mount := tmp_path / "model").mkdir()
    (rules := mount / "rules").write_text("first")
    settings = ModelSettings(sandbox=needs("bwrap", mounts=(mount,)))

    def requests(between):
        yield Request("one")
        between(rules)
        yield Request("two")

    def answers(between):
        with (
            open_sandboxed_command("cat model/rules", settings) as model,
            open_cache(tmp_path / "c.db") as cache,
        ):
            runner = Runner(model, cache)
            return [reply.text for reply in runner.run(requests(between), 2, "")], runner.meter.reused

    with pytest.raises(IntegrityError, match="changed during the run"):
        answers(change)
    rules.write_text("first")
    (mount / "b").unlink(missing_ok=True)
    assert answers(lambda _: None) == (["first", "first"], 1)
