"""What a request may hold, for each route. Tools that the agent runs itself pass.

A field at the top that is not listed is refused. One further in is dropped: clients send an answer back with
all that came with it.
"""

from evalkit.models.gateway.allow_list_rules import (
    FETCHES,
    RECALLS,
    RUNS,
    by_type,
    data,
    dropped,
    having,
    listed,
    matching,
    never,
    plain,
    record,
    schema,
    text_or,
)

_ANY = "the provider would fetch, run or recall something"
_INLINE = matching("data:", FETCHES)
_INLINE_FILE = matching(r"data:|[A-Za-z0-9+/=\s]*\Z", FETCHES)
_CACHE = record("type ttl")
_THINKING = record("type budget_tokens display")
_OTHER_MODEL = never("it would bring in another model than the one that the user chose")
# These name the user, or choose how the provider stores or bills the call.
_DROPPED_FIELDS = dict.fromkeys(
    ("model", "store", "metadata", "user", "safety_identifier", "service_tier", "prompt_cache_options"),
    dropped,
)

# OpenAI's Chat Completions, with what compatible servers add

_FUNCTION = record("name description strict", parameters=schema)
_CHAT_TOOL = by_type(
    {
        "function": record("type", function=_FUNCTION, cache_control=_CACHE),
        "custom": record("type", custom=record("name description", format=schema)),
    }
)
_CHAT_PART = by_type(
    {
        "text|refusal": record("type text refusal", cache_control=_CACHE),
        "image_url": record("type", image_url=record("detail", url=_INLINE)),
        "file": record("type", file=record("filename", file_data=_INLINE_FILE, file_id=never(RECALLS))),
    },
    _ANY,
)
_CHAT_CALL = record(
    "id type",
    function=record("name arguments"),
    custom=record("name input"),
    extra_content=record(google=record("thought_signature")),
)
_CHAT_MESSAGE = record(
    "role name tool_call_id refusal reasoning_content reasoning",
    content=text_or(listed(_CHAT_PART)),
    tool_calls=listed(_CHAT_CALL),
    function_call=record("name arguments"),
    reasoning_details=listed(record("type text summary data signature format id index")),
    cache_control=_CACHE,
    audio=never(RECALLS),
)
CHAT = record(
    "stream temperature top_p top_k min_p seed n max_tokens max_completion_tokens frequency_penalty "
    "presence_penalty repeat_penalty repetition_penalty logprobs top_logprobs parallel_tool_calls "
    "reasoning_effort verbosity prompt_cache_key prompt_cache_retention",
    strict=True,
    messages=listed(_CHAT_MESSAGE),
    tools=listed(_CHAT_TOOL),
    tool_choice=text_or(
        by_type(
            {
                "function|custom": record("type", function=record("name"), custom=record("name")),
                "allowed_tools": record("type", allowed_tools=record("mode", tools=listed(_CHAT_TOOL))),
            }
        )
    ),
    functions=listed(_FUNCTION),
    function_call=text_or(record("name")),
    response_format=record("type", json_schema=record("name description strict", schema=schema)),
    stop=text_or(listed(plain)),
    logit_bias=data,
    modalities=listed(matching(r"text\Z", "only text is served")),
    stream_options=record("include_usage include_obfuscation"),
    thinking=_THINKING,
    reasoning=record("effort max_tokens exclude enabled"),
    chat_template_kwargs=record("enable_thinking reasoning_effort"),
    prediction=dropped,
    usage=dropped,
    web_search_options=never(RUNS),
    models=_OTHER_MODEL,
    **_DROPPED_FIELDS,
)

# OpenAI's Responses

_OWN_TOOLS = {
    "function": record("type name description strict defer_loading", parameters=schema, output_schema=schema),
    "custom": record("type name description defer_loading", format=schema),
}
_LOCAL = record(type=matching(r"local\Z", RUNS))
_BY_CLIENT = matching(r"client\Z", RUNS)
_RESPONSES_TOOL = by_type(
    {
        **_OWN_TOOLS,
        "namespace": record("type name description", tools=listed(by_type(_OWN_TOOLS))),
        "local_shell|apply_patch": record("type"),
        "shell": record("type", environment=_LOCAL),
        "tool_search": having(
            "execution", RUNS, record("type description", execution=_BY_CLIENT, parameters=schema)
        ),
    }
)
_RESPONSES_PART = by_type(
    {
        "input_text|output_text|text|refusal": record(
            "type text refusal", annotations=lambda *_: [], logprobs=dropped
        ),
        "input_image": record("type detail", image_url=_INLINE, file_id=never(RECALLS)),
        "input_file": record(
            "type filename detail", file_data=_INLINE_FILE, file_id=never(RECALLS), file_url=never(FETCHES)
        ),
    },
    _ANY,
)
_CONTENT = text_or(listed(_RESPONSES_PART))
_CALL = "type id call_id name namespace status"
_ITEM = by_type(
    {
        "message": record("type id role status phase", content=_CONTENT),
        "function_call|custom_tool_call": record(f"{_CALL} arguments input"),
        "(function_call|custom_tool_call|local_shell_call|apply_patch_call)_output": record(
            _CALL, output=_CONTENT
        ),
        "local_shell_call|shell_call|apply_patch_call": record(
            _CALL, action=data, operation=data, environment=_LOCAL
        ),
        "shell_call_output": record(
            f"{_CALL} max_output_length",
            output=listed(record("stdout stderr", outcome=record("type exit_code"))),
        ),
        # These two bring tools, which are held to the same rule as those of the request.
        "additional_tools": record("type id role", tools=listed(_RESPONSES_TOOL)),
        "tool_search_output": record(_CALL, execution=_BY_CLIENT, tools=listed(_RESPONSES_TOOL)),
        "tool_search_call": record(_CALL, execution=_BY_CLIENT, arguments=data),
        "reasoning": record(
            "type id status encrypted_content",
            summary=listed(record("type text")),
            content=listed(record("type text")),
        ),
    },
    _ANY,
    absent="message",
)
RESPONSES = record(
    "stream instructions temperature top_p top_logprobs max_output_tokens parallel_tool_calls truncation "
    "prompt_cache_key prompt_cache_retention",
    strict=True,
    input=text_or(listed(_ITEM)),
    tools=listed(_RESPONSES_TOOL),
    tool_choice=text_or(
        by_type(
            {
                "function|custom|shell|apply_patch": record("type name"),
                "allowed_tools": record("type mode", tools=listed(_RESPONSES_TOOL)),
            }
        )
    ),
    text=record("verbosity", format=record("type name description strict", schema=schema)),
    reasoning=record("effort summary generate_summary context"),
    include=listed(matching(r"(reasoning\.encrypted_content|message\.output_text\.logprobs)\Z", RUNS)),
    stream_options=record("include_obfuscation"),
    max_tool_calls=dropped,
    client_metadata=dropped,
    **dict.fromkeys(("previous_response_id", "conversation", "prompt", "background"), never(RECALLS)),
    **_DROPPED_FIELDS,
)

# Anthropic's Messages

_TEXT = record("type text", cache_control=_CACHE)
_SOURCE = by_type({"base64|text": record("type media_type data")}, _ANY)
_SHOWN = {
    "text": _TEXT,
    "image|document": record(
        "type title context", source=_SOURCE, citations=record("enabled"), cache_control=_CACHE
    ),
    "tool_reference": record("type tool_name", cache_control=_CACHE),
}
_MESSAGES_TOOL = by_type(
    {
        r"custom|(bash|text_editor|computer|memory)_\d{8}": record(
            "type name description strict defer_loading eager_input_streaming max_characters "
            "display_width_px display_height_px display_number",
            input_schema=schema,
            input_examples=data,
            cache_control=_CACHE,
        )
    },
    absent="custom",
)
_CHANGED_TOOL = by_type(
    {"tool_reference": record("type name"), "tool_definition": record("type", definition=_MESSAGES_TOOL)}
)
_BLOCK = by_type(
    {
        **_SHOWN,
        "thinking|redacted_thinking": record("type thinking signature data"),
        "tool_use": record("type id name", input=data, cache_control=_CACHE),
        "tool_addition|tool_removal": record("type", tool=_CHANGED_TOOL, cache_control=_CACHE),
        "tool_result": record(
            "type tool_use_id is_error", content=text_or(listed(by_type(_SHOWN, _ANY))), cache_control=_CACHE
        ),
    },
    _ANY,
)
_FORMAT = record("type", schema=schema)
MESSAGES = record(
    "stream max_tokens temperature top_p top_k",
    strict=True,
    messages=listed(record("role clear_at", content=text_or(listed(_BLOCK)), output_config=record("effort"))),
    system=text_or(listed(by_type({"text": _TEXT}, _ANY))),
    tools=listed(_MESSAGES_TOOL),
    tool_choice=record("type name disable_parallel_tool_use"),
    stop_sequences=listed(plain),
    thinking=_THINKING,
    output_config=record("effort", format=_FORMAT),
    output_format=_FORMAT,
    cache_control=_CACHE,
    context_management=dropped,  # it only shortens the prompt
    speed=dropped,
    mcp_servers=never(RUNS),
    container=never(RUNS),
    thread=never(RECALLS),
    fallbacks=_OTHER_MODEL,
    **_DROPPED_FIELDS,
)
# Prefixes of the Anthropic betas that may pass, since they only change how the model reads or answers.
BETAS = (
    "interleaved-thinking-",
    "fine-grained-tool-streaming-",
    "token-efficient-tools-",
    "prompt-caching-",
    "extended-cache-ttl-",
    "structured-outputs-",
    "context-1m-",
    "output-128k-",
    "computer-use-",
    "effort-",
    "per-turn-control-",
    "mid-conversation-",
    "advanced-tool-use-",  # for tools that load late; those that the provider would run are refused by type
    "inline-tools-",
    "thinking-",
)
