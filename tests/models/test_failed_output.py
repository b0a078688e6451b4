import json
from contextlib import contextmanager

import pytest

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.models.command.shell import open_host_command
from evalkit.models.model import CallFailed, ModelSettings, Request
from evalkit.models.runner import Runner
from evalkit.report.sharing import without_commands
from evalkit.store.answer_files import recognised
from evalkit.store.cache import open_cache
from evalkit.store.records import Record


class Result(Record):
    error: str


@pytest.fixture
def running(tmp_path):
    @contextmanager
    def opened(command):
        with open_cache(tmp_path / "calls.db") as cache, open_host_command(command, ModelSettings()) as model:
            runner = Runner(model, cache, failed_outputs=tmp_path / "failed")
            yield lambda check=None: runner.run([Request("")], 1, "", check=check)[0]

    return opened


def kept(tmp_path):
    (path,) = (tmp_path / "failed").iterdir()
    return path


def refuse(_):
    raise CallFailed("no findings can be read from the answer (why). It starts: 'out-1'")


@pytest.mark.parametrize("code", [0, 2])
def test_all_that_a_failed_or_unreadable_call_printed_is_kept_and_never_shared(running, tmp_path, code):
    with running(f"seq -f out-%g 9000; seq -f err-%g 9000 >&2; exit {code}") as call:
        reason = call(refuse).reason
    lines = set(kept(tmp_path).read_text().split("\n"))
    assert {f"{stream}-{n}" for stream in ("out", "err") for n in range(1, 9001)} <= lines
    assert reason.endswith(f"Its whole output is in {kept(tmp_path)}")
    shared = without_commands(Result(error=reason)).error
    assert not any(text in shared for text in ("out-", "err-", str(tmp_path)))
    assert "failed call's output" in recognised(kept(tmp_path))


def test_the_output_of_a_command_that_cannot_start_is_kept(running, tmp_path):
    with running("no-such-program") as call, pytest.raises(EvalkitError, match="Its whole output is in"):
        call()
    assert "no-such-program" in kept(tmp_path).read_text().partition("--- stderr ---")[2]


def test_past_the_limit_both_ends_are_kept_and_keys_never_are(running, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FAILED_OUTPUT_BYTES", 20_000)
    with running('MY_TOKEN=hush-hush-hush-hush; echo "first $MY_TOKEN"; seq 50000; exit 2') as call:
        call()
    text = kept(tmp_path).read_text().partition("--- stdout ---")[2]
    assert len(text) < 21_000
    assert all(part in text for part in ("first", "bytes are left out", "\n50000\n"))
    assert "hush" not in text


def test_the_output_goes_once_the_call_succeeds(running, tmp_path):
    with running("echo fine") as call:
        call(refuse)
        assert kept(tmp_path)
        assert call().text == "fine\n"
    assert not any((tmp_path / "failed").iterdir())


def test_an_agent_s_answer_is_its_reply_and_its_error_is_the_cause(running):
    envelope = {"type": "result", "is_error": False, "result": "(clean)", "usage": "x" * 500}
    with running(f"echo '{json.dumps(envelope)}'") as call:
        assert [call().text, call().text] == ["(clean)", "(clean)"]
    with running(f"echo '{json.dumps(envelope | {'is_error': True, 'result': 'No quota'})}'; exit 1") as call:
        assert "It says: No quota" in call().reason
