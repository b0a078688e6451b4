import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.gateway.allow_list_rules import Refused
from evalkit.models.gateway.routes import CHAT, COUNTING, MESSAGES, RESPONSES
from evalkit.models.options import ModelOptions
from tests.support.answers import Answer, streamed, whole

HELLO = [{"role": "user", "content": "Hello"}]
URL = "http://127.0.0.1:9/answers"
KINDS = {"openai": CHAT, "responses": RESPONSES, "anthropic": MESSAGES}


def passed(route, options=(), own_ids=(), **fields):
    body = {"model": "theirs", route.history: HELLO} | fields
    return route.request(body, "ours", ModelOptions.parse(options, "--gateway-option"), own_ids)


def saying(route, part):
    return {route.history: [{"role": "user", "content": [part]}]}


def result_of(part):
    return {"type": "tool_result", "tool_use_id": "t", "content": [part]}


REFUSED = [
    (CHAT, {"web_search_options": {}}, "web_search_options"),
    (CHAT, {"tools": [{"type": "web_search"}]}, "tools[0].type"),
    (CHAT, {"tools": [{"function": {"name": "x"}}]}, "tools[0].type"),
    (CHAT, {"plugins": [{"id": "web"}]}, "plugins"),
    (CHAT, {"search_parameters": {"mode": "on"}}, "search_parameters"),
    (CHAT, {"models": ["bigger"]}, "models"),
    (CHAT, {"Tools": [{"type": "web_search"}]}, "Tools"),
    (CHAT, {"temperature": {"tools": []}}, "temperature"),
    (CHAT, {"messages": []}, "messages"),
    (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}, "messages[0].audio"),
    (
        CHAT,
        saying(CHAT, {"type": "image_url", "image_url": {"url": URL}}),
        "messages[0].content[0].image_url.url",
    ),
    (CHAT, saying(CHAT, {"type": "file", "file": {"file_id": "f"}}), "messages[0].content[0].file.file_id"),
    (
        CHAT,
        saying(CHAT, {"type": "file", "file": {"file_data": URL}}),
        "messages[0].content[0].file.file_data",
    ),
    (
        CHAT,
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"items": {"$ref": URL}}}}},
        "response_format.json_schema.schema.$ref",
    ),
    *(
        (RESPONSES, {"tools": [{"type": kind}]}, "tools[0].type")
        for kind in ("web_search", "file_search", "code_interpreter", "mcp", "image_generation")
    ),
    (RESPONSES, {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, "tools[0].tools[0].type"),
    (
        RESPONSES,
        {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
        "tools[0].environment.type",
    ),
    (RESPONSES, {"tool_choice": {"type": "web_search_preview"}}, "tool_choice.type"),
    (RESPONSES, {"previous_response_id": "resp_0"}, "previous_response_id"),
    (RESPONSES, {"conversation": "conv_0"}, "conversation"),
    (RESPONSES, {"prompt": {"id": "pmpt_0"}}, "prompt"),
    (RESPONSES, {"background": True}, "background"),
    (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_0"}]}, "input[0].type"),
    (RESPONSES, {"input": [{"id": "msg_0"}]}, "input[0].id"),
    (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_0", "summary": []}]}, "input[0].id"),
    (RESPONSES, saying(RESPONSES, {"type": "input_file", "file_url": URL}), "input[0].content[0].file_url"),
    (
        RESPONSES,
        saying(RESPONSES, {"type": "input_image", "image_url": URL}),
        "input[0].content[0].image_url",
    ),
    *(
        (route, {"tools": [{"type": kind, "name": "x"}]}, "tools[0].type")
        for route in (MESSAGES, COUNTING)
        for kind in ("web_search_20250305", "web_fetch_20250910", "code_execution_20250825", "mcp_toolset")
    ),
    (MESSAGES, {"mcp_servers": [{"type": "url", "url": URL}]}, "mcp_servers"),
    (MESSAGES, {"container": "container_0"}, "container"),
    (
        MESSAGES,
        saying(MESSAGES, result_of({"type": "image", "source": {"type": "url", "url": URL}})),
        "messages[0].content[0].content[0].source.type",
    ),
    (
        MESSAGES,
        saying(MESSAGES, {"type": "document", "source": {"type": "file", "file_id": "f"}}),
        "messages[0].content[0].source.type",
    ),
    (MESSAGES, saying(MESSAGES, {"type": "server_tool_use"}), "messages[0].content[0].type"),
    (RESPONSES, {"tools": [{"type": "tool_search"}]}, "tools[0].execution"),
    (RESPONSES, {"tools": [{"type": "tool_search", "execution": "server"}]}, "tools[0].execution"),
    *(
        (RESPONSES, {"input": [{"type": kind, "tools": [tool]}]}, f"input[0].tools[0].{field}")
        for kind in ("additional_tools", "tool_search_output")
        for tool, field in (
            ({"type": "web_search"}, "type"),
            ({"type": "namespace", "tools": [{"type": "mcp"}]}, "tools[0].type"),
            ({"type": "shell", "environment": {"type": "container_auto"}}, "environment.type"),
        )
    ),
    (
        MESSAGES,
        saying(MESSAGES, {"type": "tool_addition", "tool": {"type": "mcp_toolset_reference"}}),
        "messages[0].content[0].tool.type",
    ),
    (
        MESSAGES,
        saying(
            MESSAGES,
            {
                "type": "tool_addition",
                "tool": {"type": "tool_definition", "definition": {"type": "web_search_1"}},
            },
        ),
        "messages[0].content[0].tool.definition.type",
    ),
]


@pytest.mark.parametrize(("route", "fields", "field"), REFUSED, ids=[case[2] for case in REFUSED])
def test_what_would_make_the_provider_search_fetch_run_or_recall_is_refused_by_its_field(
    route, fields, field
):
    with pytest.raises(Refused) as raised:
        passed(route, **fields)
    assert raised.value.field == field
    assert f"`{field}`" in str(raised.value)


def test_a_tool_of_the_agent_s_own_passes_whatever_it_is_called_and_given():
    schema = {"type": "object", "properties": {"url": {"$ref": "#/$defs/url"}, "$ref": {"type": "string"}}}
    tools = [{"name": "web_search", "input_schema": schema}, {"type": "bash_20250124", "name": "bash"}]
    use = {"type": "tool_use", "id": "t", "name": "web_search", "input": {"type": "url", "url": URL}}
    sent = passed(MESSAGES, tools=tools, **saying(MESSAGES, use))
    assert (sent["tools"], sent["messages"][0]["content"]) == (tools, [use])


@pytest.mark.parametrize("route", [CHAT, RESPONSES], ids=lambda route: route.path)
def test_the_model_is_the_user_s_and_nothing_is_stored(route):
    sent = passed(route, store=True, user="me", metadata={"a": "b"}, service_tier="priority")
    assert sent == {"model": "ours", route.history: HELLO, "store": False}


def test_an_item_keeps_only_an_id_that_this_review_was_given():
    items = [{"type": "reasoning", "id": "rs_1", "summary": []}, {"id": "msg_0", **HELLO[0]}]
    assert passed(RESPONSES, own_ids={"rs_1"}, input=items)["input"] == [items[0], HELLO[0]]


@pytest.mark.parametrize(("asked", "sent"), [(None, 100), (40, 40), (5000, 100), (-1, 100), ("9", 100)])
def test_the_user_s_max_tokens_only_lowers_the_agent_s(asked, sent):
    body = passed(CHAT, ["max_tokens=100", "temperature=0"], max_tokens=asked, temperature=2)
    assert (body["max_tokens"], body["temperature"]) == (sent, 0)


def test_tools_that_an_item_brings_pass_and_run_only_at_the_agent():
    own = {"type": "function", "name": "read", "parameters": {}}
    search = {"type": "tool_search", "execution": "client", "description": "Find a tool."}
    items = [
        {"type": "additional_tools", "role": "developer", "tools": [own, search, {"type": "shell"}]},
        {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": "read"}},
        {"type": "tool_search_output", "call_id": "c", "execution": "client", "tools": [own]},
    ]
    first, *rest = passed(RESPONSES, input=[item | {"id": "its own"} for item in items])["input"]
    assert first == items[0] | {"tools": [own, search, {"type": "shell", "environment": {"type": "local"}}]}
    assert rest == items[1:]


@pytest.mark.parametrize(
    ("most", "budget", "thinking"),
    [
        (8000, 31_999, {"type": "enabled", "budget_tokens": 7999}),
        (8000, 8000, {"type": "enabled", "budget_tokens": 7999}),
        (8000, 2000, {"type": "enabled", "budget_tokens": 2000}),
        (1025, 2000, {"type": "enabled", "budget_tokens": 1024}),
        (1024, 2000, {"type": "disabled"}),
    ],
)
@pytest.mark.parametrize("route", [MESSAGES, CHAT], ids=lambda route: route.path)
def test_a_budget_for_thinking_is_lowered_with_the_limit(route, most, budget, thinking):
    asked = {"max_tokens": 32_000, "thinking": {"type": "enabled", "budget_tokens": budget}}
    sent = passed(route, [f"max_tokens={most}"], **asked)
    assert (sent["max_tokens"], sent["thinking"]) == (most, thinking)


def test_the_user_s_effort_beats_that_of_a_message():
    messages = [*HELLO, {"role": "system", "content": "Go on.", "output_config": {"effort": "max"}}]
    assert passed(MESSAGES, messages=messages)["messages"] == messages
    assert "max" not in str(passed(MESSAGES, ["effort=low"], messages=messages))


FIELDS = """messages input tools type role content function name text id source image_url message image
tool_result shell environment reasoning summary system stream thinking custom smuggled"""
WORDS = st.sampled_from(FIELDS.split())
JSON = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=10,
)


@given(st.sampled_from([CHAT, RESPONSES, MESSAGES]), st.dictionaries(WORDS, JSON, max_size=2))
def test_any_json_is_either_refused_or_rebuilt(route, fields):
    try:
        sent = passed(route, **fields)
    except Refused as cause:
        said = str(cause)
    else:
        said = f"passed to {sent['model']}"
        assert "smuggled" not in sent
    assert said.startswith(("passed to ours", "evalkit's gateway refuses"))


def events_of(kind, answer):
    lines = "".join(streamed(kind, answer, {"stream_options": {"include_usage": True}})).split("\n")
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_adds_up_to_the_whole_answer(kind):
    route, answer = KINDS[kind], Answer("Let me look.", tool="bash", arguments={"command": "ls"})
    joined, expected = route.joined(events_of(kind, answer)), whole(kind, answer)
    assert route.usage(joined) == route.usage(expected)
    assert route.usage(joined).tokens_out == 3
    if kind == "openai":
        message = joined["choices"][0]["message"]
        assert message["content"] == answer.text
        assert message["tool_calls"] == [{"index": 0} | expected["choices"][0]["message"]["tool_calls"][0]]
    else:
        assert joined == expected


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_that_breaks_off_is_no_answer(kind):
    with pytest.raises(ValueError, match="ended before"):
        KINDS[kind].joined(events_of(kind, Answer("Fine."))[:2])
