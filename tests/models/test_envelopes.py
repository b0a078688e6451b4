import json

import pytest

from evalkit.models.envelopes import without_envelope
from evalkit.models.model import CallFailed


def events(*values):
    return "\n".join(map(json.dumps, values))


def said(text):
    return {"type": "item.completed", "item": {"type": "agent_message", "text": text}}


INIT = {"type": "system", "subtype": "init"}
RESULT = {"type": "result", "subtype": "success", "is_error": False, "result": "(clean)"}
STARTED, COMPLETED = {"type": "thread.started"}, {"type": "turn.completed"}


@pytest.mark.parametrize(
    "printed",
    [
        json.dumps(RESULT),
        "Warning: no terminal\n" + json.dumps(RESULT, indent=2),
        json.dumps([INIT, RESULT]),
        events(INIT, {"type": "assistant", "message": {"content": [{"text": "Let me look."}]}}, RESULT),
        events(
            STARTED,
            said("Let me look."),
            {"type": "error", "message": "Retrying"},
            said("(clean)"),
            COMPLETED,
        ),
        json.dumps({"response": "(clean)", "stats": {}}, indent=2),
        events(
            {"type": "init", "model": "m"},
            {"type": "message", "role": "assistant", "content": "Let me look."},
            {"type": "tool_use"},
            *({"type": "message", "role": "assistant", "content": piece} for piece in ("(cle", "an)")),
            {"type": "result", "status": "success"},
        ),
    ],
)
def test_an_agent_s_last_answer_is_taken_out_of_its_json(printed):
    assert without_envelope(printed) == "(clean)"


def test_a_structured_answer_comes_before_the_text():
    assert (
        without_envelope(json.dumps(RESULT | {"structured_output": {"findings": []}})) == '{"findings": []}'
    )


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (json.dumps(RESULT | {"is_error": True, "result": "API Error: 400"}), "API Error: 400"),
        (json.dumps(RESULT | {"result": ""}), "without an answer"),
        (events(INIT), "end before its answer"),
        (events(STARTED, said("Let me look.")), "end before its answer"),
        (events(STARTED, said("Hm."), {"type": "turn.failed", "error": {"message": "No quota"}}), "No quota"),
        (events(STARTED, COMPLETED), "without an answer"),
    ],
)
def test_an_agent_that_did_not_answer_has_failed(printed, cause):
    with pytest.raises(CallFailed, match=cause):
        without_envelope(printed)


@pytest.mark.parametrize(
    "text",
    [f"It prints:\n```\n{json.dumps(RESULT)}\n```", '{"type": "result", "body": "x"}', '{"type": [1]}'],
)
def test_any_other_answer_is_left_whole(text):
    assert without_envelope(text) == text
