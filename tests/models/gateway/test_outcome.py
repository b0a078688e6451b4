"""What counts as an agent's review, given its exchange."""

import json

import pytest

from evalkit.models.exchange import Exchange, Turn
from evalkit.models.gateway.outcome import agent_review
from evalkit.models.model import CallFailed, Reply
from evalkit.models.tool import ToolFacts
from tests.support.answers import Answer, whole

NESTED = "bwrap: setting up uid map: Read-only file system\n"
BANNER = "Aider v0.86.2\nModel: openai/x with ask edit format\n\n{}\n\nTokens: 1.2k sent, 3 received.\n"


def exchange(*answers, messages=(), refused=()):
    sent = {"route": "POST /v1/chat/completions", "settings": 0}
    turns = [Turn(**sent, status=400, refused=why) for why in refused]
    indices = tuple(range(1, len(messages) + 1))
    turns += [Turn(**sent, messages=indices, answer=whole("openai", Answer(text))) for text in answers]
    return Exchange(parts=({}, *messages), turns=tuple(turns))


def review(printed, made, tool=None, has_tree=True, **more):
    facts = tool and ToolFacts(name="it", version="1", answer=tool, preset_sha256="", args_sha256=None)
    return agent_review(Reply(text=printed, **more), made, facts, has_tree=has_tree).text


def claude(text, is_error=False, id_="t"):
    block = {"type": "tool_result", "tool_use_id": id_, "content": text, "is_error": is_error}
    return {"role": "user", "content": [block]}


def codex(code, output):
    text = f"Chunk ID: 1\nWall time: 0.0 seconds\nProcess exited with code {code}\nOutput:\n{output}"
    return {"type": "function_call_output", "call_id": "c", "output": text}


def script(printed):
    parts = ["Script completed\nWall time 0.0 seconds\nOutput:\n", printed]
    output = [{"type": "input_text", "text": text} for text in parts]
    return {"type": "custom_tool_call_output", "call_id": "c", "output": output}


def chat(text):
    return {"role": "tool", "tool_call_id": "c", "content": text}


def mini(code, output):
    return chat(f"<returncode>{code}</returncode>\n<output>\n{output}</output>")


FAILED = [
    claude("This command requires approval", True),
    claude(
        "Exit code 1\ncat: a.py: No such file or directory\n\n<system-reminder>\nGo on.\n</system-reminder>",
        True,
    ),
    codex(1, NESTED),
    codex(101, "thread 'main' panicked at landlock.rs:36\nerror running landlock: Sandbox(LandlockRestrict)"),
    script(json.dumps({"exit_code": 1, "output": NESTED})),
    script(NESTED),
    mini(127, "/bin/sh: 1: rg: not found\n"),
    mini(126, ""),
    chat(json.dumps({"output": NESTED, "metadata": {"exit_code": 1}})),
    chat("Error: the user did not allow this tool."),
    {
        "type": "shell_call_output",
        "output": [{"stderr": NESTED, "outcome": {"type": "exit", "exit_code": 1}}],
    },
]
WORKED = [
    claude("def helper(): ..."),
    claude("Exit code 1\ndef helper(): ...\ncat: b.py: No such file or directory", True),
    codex(0, "error: this line is in a log that it read\n"),
    codex(1, ""),  # a search that found nothing
    script(json.dumps({"exit_code": 0, "output": "Exit code 1"})),
    mini(1, "F.\nFAILED test_a.py::test_sum - assert 1 == 2\n1 failed, 1 passed\n"),
    chat("raise ValueError('Error: it requires a name')"),
    chat(""),
]


@pytest.mark.parametrize("result", FAILED, ids=str)
def test_a_review_fails_if_every_tool_call_did_and_stands_if_one_worked(result):
    with pytest.raises(CallFailed, match=r"every tool call of the agent failed \(1 in all\).*gave: \S"):
        review("[]", exchange("[]", messages=[result]))
    assert review("[]", exchange("[]", messages=[result, WORKED[0]])) == "[]"


@pytest.mark.parametrize("result", WORKED, ids=str)
def test_a_call_that_showed_the_model_something_did_not_fail(result):
    assert review("[]", exchange("[]", messages=[FAILED[0], result])) == "[]"


def test_an_agent_without_a_tree_may_look_for_one_in_vain():
    assert review("[]", exchange("[]", messages=[FAILED[1]]), has_tree=False) == "[]"
    with pytest.raises(CallFailed, match="requires approval"):
        review("[]", exchange("[]", messages=[FAILED[0]]), has_tree=False)


def test_a_tool_that_only_keeps_notes_does_not_save_a_review():
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "n", "name": "TodoWrite"}]}
    notes = [call, claude("Noted.", id_="n")]
    assert review("[]", exchange("[]", messages=notes)) == "[]"
    with pytest.raises(CallFailed, match="requires approval"):
        review("[]", exchange("[]", messages=[*notes, FAILED[0]]))


def test_an_agent_whose_calls_were_all_refused_gave_no_review():
    with pytest.raises(CallFailed, match="reached the model: wrong API"):
        review("(clean)", exchange(refused=["wrong API"]))
    assert review("(clean)", exchange("(clean)", refused=["wrong API"])) == "(clean)"


@pytest.mark.parametrize("answer", ["(clean)", "The sum can be None.\n\nCheck it first."])
def test_a_banner_around_the_model_s_answer_is_no_part_of_the_review(answer):
    assert review(BANNER.format(answer.replace("\n", "  \n")), exchange("Let me look.", answer)) == answer


@pytest.mark.parametrize(
    "printed",
    [
        "Let me look.\n(clean)\n",  # it joins its model's answers
        "a.py:3: unused import\n(clean)\n",
        '{"path": "a.py", "body": "Unused."}\n(clean)\n',
        "The model said (clean), but the sum can be None.\n",
    ],
)
def test_what_an_agent_adds_of_its_own_stays(printed):
    assert review(printed, exchange("Let me look.", "(clean)")) == printed


def test_a_preset_says_where_the_review_is():
    printed, made = BANNER.format("(cle\nan)"), exchange("(clean)")
    assert (review(printed, made, "model"), review(printed, made, "output")) == ("(clean)", printed)


@pytest.mark.parametrize(
    ("printed", "answers", "more", "said"),
    [
        ("[]", (), {}, "made no call to the model"),
        ("\n", ("[]",), {}, "without a review"),
        ("a.py:1: Half a review", ("[]",), {"complaint": "exit code 1"}, "exit code 1"),
    ],
)
def test_an_agent_by_name_gets_none_of_a_linter_s_leeway(printed, answers, more, said):
    with pytest.raises(CallFailed, match=said):
        review(printed, exchange(*answers), "output", **more)
