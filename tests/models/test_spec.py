import pytest

from evalkit.errors import UsageError
from evalkit.models.spec import ModelSpec, key_variables, parse_command, parse_model, same_model
from evalkit.variables import PROVIDER_VARIABLES


@pytest.mark.parametrize(
    ("text", "kind", "target", "base_url"),
    [
        ("overlap", "overlap", "overlap", None),
        (" llama:demo\n", "llama", "demo", None),
        ("llama:my models/a@b.gguf", "llama", "my models/a@b.gguf", None),
        ("llama:hf:acme/coder-GGUF/q8/a.gguf", "llama", "hf:acme/coder-GGUF/q8/a.gguf", None),
        ("llama:~no-such-user/a.gguf", "llama", "~no-such-user/a.gguf", None),
        ("OpenAI:ft:gpt:acme", "openai", "ft:gpt:acme", None),
        ("ollama:coder:7b@http://localhost:1", "ollama", "coder:7b", "http://localhost:1"),
        ("anthropic:big@20250101", "anthropic", "big@20250101", None),
        (
            "openai:@cf/acme/coder@https://u:p@localhost/v1",
            "openai",
            "@cf/acme/coder",
            "https://u:p@localhost/v1",
        ),
    ],
)
def test_each_form_is_read(text, kind, target, base_url):
    assert parse_model(text) == ModelSpec(kind=kind, target=target, base_url=base_url)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("opnai:gpt", "nearest form is openai:NAME"),
        ("openai:", "nearest form is openai:NAME"),
        ("model.gguf", "llama:model.gguf"),
        ("demo", "llama:demo"),
        ("llama:hf:acme", "OWNER/REPO"),
        ("claude -p", "A shell command has a flag of its own"),
        ("", "The forms are"),
        ("llama:a\0.gguf", "control character"),
        ("llama:a\udcff.gguf", "not UTF-8"),
        ("openai:gpt@localhost:8080", "http://"),
        ("openai:gpt@ftp://localhost", "http://"),
        ("openai:gpt@http://localhost:port", "http://"),
        ("openai:gpt@", "http://"),
        ("openai:http://localhost:8080", "has no name"),
    ],
)
def test_a_wrong_spec_names_the_nearest_form(text, hint):
    with pytest.raises(UsageError, match=hint):
        parse_model(text)


def test_a_password_in_a_url_is_in_no_name_and_no_message():
    spec = parse_model("openai:gpt@http://alice:hunter2@localhost/v1?key=hunter2")
    assert spec.name == "openai:gpt@http://localhost/v1"
    for text in ("opnai:gpt@http://alice:hunter2@localhost", "openai:gpt@alice:hunter2@localhost:1"):
        with pytest.raises(UsageError) as raised:
            parse_model(text)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("llama-cli -m model.gguf -p", "model.gguf"),
        ("llama-cli -p -m model.gguf", "model.gguf"),
        ("./build/bin/llama-cli --model='my model.gguf' --prompt", "my model.gguf"),
        ('llama-cli -m model.gguf -p "$(cat)" 2>/dev/null', "model.gguf"),
        ("llama-cli -m $MODELS/a.gguf -f /dev/stdin", "/models/a.gguf"),
        ("llama-cli -hf acme/coder-GGUF:Q8_0 -p", "hf:acme/coder-GGUF:Q8_0"),
    ],
)
def test_llama_cli_is_read_as_its_gguf(command, target, capsys, monkeypatch):
    monkeypatch.setenv("MODELS", "/models")
    assert parse_command(command) == ModelSpec(kind="llama", target=target)
    assert f"Running llama:{target}" in capsys.readouterr().err


def test_dropped_llama_cli_flags_are_named(capsys):
    parse_command("llama-cli --temp 0.2 -m a.gguf -n 64 -p")
    assert "without --temp 0.2 -n 64." in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    ["claude -p", "llama-cli -m a.gguf -p x | tail -1", "llama-cli -m", "echo llama-cli -m a", "a 'b"],
)
def test_other_commands_stay_as_typed(command):
    assert parse_command(command) == ModelSpec(kind="command", target=command)


def test_a_model_gets_only_its_own_providers_variables():
    assert key_variables(parse_model("openai:gpt")) == ("OPENAI_API_KEY", "OPENAI_BASE_URL")
    assert key_variables(parse_model("llama:hf:acme/coder")) == ("HF_TOKEN",)
    assert key_variables(parse_model("llama:a.gguf")) == key_variables(parse_command("cat")) == ()
    assert key_variables(ModelSpec(kind="broker", target="ask")) == PROVIDER_VARIABLES


def test_one_model_is_known_under_two_spellings():
    assert same_model(parse_model("llama:a.gguf"), parse_command("llama-cli -m ./a.gguf -p"))
    assert same_model(ModelSpec(kind="broker", target="claude  -p"), parse_command("claude -p"))
    assert same_model(parse_model("ollama:coder:latest"), parse_model("openai:coder@http://localhost:11434"))
    assert not same_model(parse_model("openai:big"), parse_model("openai:small"))
