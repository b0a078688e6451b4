"""How a command's calls end, in a sandbox and on the host."""

import threading
from contextlib import suppress

import pytest

from evalkit.errors import EvalkitError, UsageError
from evalkit.models.command.line import masked
from evalkit.models.command.shell import open_host_command, open_sandboxed_command
from evalkit.models.model import CallFailed, ModelSettings, Request
from tests.support.sandboxes import eventually, is_sleeping, needs, sleep_mark


@pytest.fixture(params=["sandbox", "host"])
def opened(request):
    if request.param == "host":
        return lambda command, **settings: open_host_command(command, ModelSettings(**settings))
    sandbox = needs("bwrap")
    return lambda command, **settings: open_sandboxed_command(
        command, ModelSettings(sandbox=sandbox, **settings)
    )


def test_the_answer_is_stdout_and_says_whether_it_was_probed(opened):
    with opened("tr a-z A-Z | rev; echo aside >&2") as model:
        reply = model(Request("ab\n"))
    assert reply.text == "BA\n"
    assert (model.identity.isolation, reply.probed) in [("sandboxed", True), ("trusted", False)]


def test_invalid_utf8_is_replaced_in_both_directions(opened):
    with opened("cat; printf '\\377'") as model:
        assert model(Request("é\ud800")).text == "é?\ufffd"


def test_a_long_answer_from_a_command_that_never_reads_is_whole(opened):
    with opened("yes | head -c 140000") as model:
        assert len(model(Request("x" * 2_000_000)).text) == 140_000


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo an answer; echo why >&2; exit 70", "exit code 70. Its stderr ends: why"),
        ("echo why >&2", "printed nothing. Its stderr ends: why"),
        ("yes", "more than the limit of 1 MiB"),
        ("kill -9 $$", "lack of memory"),
        ("echo Allowance used up; exit 1", "exit code 1. Its stdout ends: Allowance used up"),
        ("sh -c 'echo a line; echo why >&2; exit 1' | tail", "exit code 1. Its stderr ends: why Its"),
        ("sh -c 'echo a line; exit 3' | tail | cat; true", "exit code 3"),
        ("sh -c 'echo a line; kill -9 $$' | tail", "lack of memory"),
        ("sh -c 'echo KeyError: 1 >&2; exit 1' 2>&1 | tail -1", "exit code 1"),
    ],
)
def test_a_bad_ending_is_a_failed_call_with_its_cause(opened, command, cause):
    with opened(command) as model, pytest.raises(CallFailed, match=cause):
        model(Request(""))


@pytest.mark.parametrize("first", ["", "exec >&- 2>&-;"])
def test_a_time_out_ends_the_children_too(opened, first):
    mark = sleep_mark()
    with opened(f"{first} sleep {mark} & sleep {mark}", timeout=0.3) as model:
        with pytest.raises(CallFailed, match=r"timed out after 0\.3 s"):
            model(Request(""))
        eventually(lambda: not is_sleeping(mark), 20)


def test_a_background_process_neither_holds_up_the_answer_nor_survives_it(opened):
    mark = sleep_mark()
    with opened(f"sleep {mark} & echo done", timeout=60) as model:
        assert model(Request("")).text == "done\n"
        eventually(lambda: not is_sleeping(mark), 20)


def test_leaving_the_block_ends_a_call_in_flight(opened):
    mark = sleep_mark()
    replies = []

    def call():
        with suppress(CallFailed, EvalkitError):  # the second, if the block ends while the call starts
            replies.append(model(Request("")))

    with opened(f"echo half an answer; sleep {mark}") as model:
        caller = threading.Thread(target=call, daemon=True)
        caller.start()
        eventually(lambda: is_sleeping(mark))
    caller.join(20)
    assert (caller.is_alive(), replies) == (False, [])
    eventually(lambda: not is_sleeping(mark), 20)


@pytest.mark.parametrize(
    "command", ["absent -x", "absent | cat", "sh absent.sh", "python3 absent.py", "./absent"]
)
def test_a_missing_program_stops_the_run_with_its_stderr(opened, command):
    with opened(command) as model, pytest.raises(EvalkitError, match=r"cannot start .*: .*absent") as caught:
        model(Request(""))
    assert caught.value.exit_code == 1


def test_exit_127_after_an_answer_is_only_a_failed_call(opened):
    with opened("read word; echo $word; exit $word") as model:
        model(Request("0\n"))
        with pytest.raises(CallFailed, match="exit code 127"):
            model(Request("127\n"))


def test_an_empty_command_is_wrong_usage(opened):
    with pytest.raises(UsageError), opened(" "):
        pass


def test_a_host_command_gets_a_new_empty_folder_and_only_the_given_environment(monkeypatch):
    monkeypatch.setenv("OURS", "ours")
    with open_host_command(
        'ls -A; touch left; echo "$GIVEN$OURS"', ModelSettings(), {"GIVEN": "given"}
    ) as model:
        assert [model(Request("")).text for _ in range(2)] == ["given\n"] * 2


def test_no_key_reaches_the_identity_or_a_failure(opened):
    with opened("MY_KEY=abcdefgh12345 sh -c 'echo bad $MY_KEY >&2; exit 1'") as model:
        assert "abcdefgh" not in model.identity.model_dump_json()
        with pytest.raises(CallFailed, match=r"bad \*\*\*$"):
            model(Request(""))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("OPENAI_API_KEY=abc llm", "OPENAI_API_KEY=*** llm"),
        ("TOKEN='a b' llm --api-key abc --password=abc", "TOKEN='***' llm --api-key *** --password=***"),
        ("curl -H 'Authorization: Bearer abc' -H \"x-api-key: abc\"", None),
        ("curl http://me:abc@localhost", "curl http://me:***@localhost"),
        ("llm sk-abcdefghijklmnopqrst", "llm ***"),
        ("llm from-the-environment", "llm ***"),
        ("MAX_TOKENS=99 llm --max-tokens 9 --key $MY_KEY", "MAX_TOKENS=99 llm --max-tokens 9 --key $MY_KEY"),
    ],
)
def test_what_looks_like_a_key_is_masked_and_nothing_else(command, shown, monkeypatch):
    monkeypatch.setenv("SERVICE_SECRET", "from-the-environment")
    assert masked(command, command) == (shown or command.replace("abc", "***"))


@pytest.mark.parametrize(
    "command",
    [
        "yes fine | head -1",
        "sh -c 'echo fine; echo BrokenPipeError: 32 >&2; exit 120' | head -1",
        "grep absent | cat; echo fine",
        "sh -c 'echo fine; exit 1' | cat",
        "if yes | grep -q y; then echo fine; fi",
        "false | true; test $? = 0 && echo fine",
        "p=$(cat); [[ $p == *romp* ]] && (( ${#p} > 3 )) && ls absent &> /dev/null || echo fine",
        "echo -e 'fin\\x65'",
    ],
)
def test_bash_runs_the_line_and_these_are_no_failure(opened, command):
    with opened(command) as model:
        assert model(Request("prompt")).text == "fine\n"


def test_only_lines_that_the_first_release_could_have_got_wrong_are_called_anew(opened):
    rules = []
    for command in ("cat", "a || b", "rev | tail", "[[ -n a ]]"):
        with opened(command) as model:
            rules.append(bool(model.identity.call_rules))
    assert rules == [False, False, True, True]


@pytest.mark.docker
def test_under_docker_it_is_bash_too():
    settings = ModelSettings(sandbox=needs("docker"))
    with open_sandboxed_command("[[ -n a ]] && sh -c 'echo a; exit 3' | cat", settings) as model:  # noqa: SIM117
        with pytest.raises(CallFailed, match="exit code 3"):
            model(Request(""))


LINTING = Request("", as_linter=True)


def test_a_linter_may_exit_1_log_in_silence_and_print_more(opened):
    with opened("echo a.py:1: bad; echo 1 problem >&2; exit 1") as model:
        reply = model(LINTING)
    assert reply.text == "a.py:1: bad\n"
    assert "exit code 1" in reply.complaint
    with opened("echo 3 files, 0 errors, failed: 0 >&2") as model:
        assert model(LINTING).text == ""
    with opened("yes | head -c 3000000") as model:
        assert len(model(LINTING).text) == 3_000_000


@pytest.mark.parametrize(
    "command",
    [
        "echo a.py:1: bad; exit 2",
        "echo a.py:1: bad; echo 'Traceback (most recent call last):' >&2; exit 1",
        "echo 'lint: error: no configuration' >&2",
        "echo 10:00:00 level=ERROR rate limit >&2",
        "yes",
    ],
)
def test_a_linter_that_crashes_or_never_ends_has_failed(opened, command):
    with opened(command) as model, pytest.raises(CallFailed):
        model(LINTING)
