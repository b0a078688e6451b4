"""Nothing here opens a connection."""

import pytest

from evalkit.errors import EvalkitError, UsageError
from evalkit.models.hosted.endpoint import find_endpoint
from evalkit.models.spec import parse_model
from evalkit.variables import PROVIDERS


def shown(text):
    return find_endpoint(parse_model(text)).shown


@pytest.mark.parametrize(
    ("kind", "given", "path"),
    [
        ("openai", "", "/v1/chat/completions"),
        ("openai", "/v1/", "/v1/chat/completions"),
        ("openai", "/beta/openai", "/beta/openai/chat/completions"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("anthropic", "/", "/v1/messages"),
        ("anthropic", "/api/v1", "/api/v1/messages"),
        ("ollama", "/v1", "/api/chat"),
        ("ollama", "/api", "/api/chat"),
    ],
)
def test_a_base_url_is_read_as_people_copy_it(kind, given, path):
    assert shown(f"{kind}:a@http://localhost:1{given}") == f"http://localhost:1{path}"


def test_the_spec_beats_the_environment(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "localhost")
    assert shown("ollama:a") == "http://localhost:11434/api/chat"
    assert shown("ollama:a@http://localhost:2") == "http://localhost:2/api/chat"


@pytest.mark.parametrize("address", ["localhost:8080", "http://xn--a.invalid", "http://a..invalid"])
def test_a_bad_address_in_the_environment_is_named(address, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        shown("openai:a")


@pytest.mark.parametrize("key", ["", "sk-one two", "sk-“quoted”"])
def test_a_missing_or_mangled_key_is_refused_before_any_call(key, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(EvalkitError, match="ANTHROPIC_API_KEY") as raised:
        shown("anthropic:a")
    assert "sk-" not in str(raised.value)


@pytest.mark.parametrize(
    ("model", "in_variable", "gets_key"),
    [
        ("openai:a", "", True),
        ("openai:a@HTTPS://API.OpenAI.com:443/v1", "", True),
        ("openai:a@https://api.openai.com", "https://proxy.invalid", True),
        ("openai:a", "http://proxy.invalid/v1", True),
        ("openai:a@https://proxy.invalid:443/other", "https://me:pw@proxy.invalid/v1", True),
        ("anthropic:a@https://api.anthropic.com", "", True),
        ("ollama:a@https://ollama.com", "", True),
        ("ollama:a@http://box.invalid:11434", "box.invalid", True),
        ("openai:a@http://api.openai.com", "", False),
        ("openai:a@https://api.openai.com:8443", "", False),
        ("openai:a@https://api.openai.com.x.invalid", "", False),
        ("openai:a@https://api.openai.com@x.invalid", "", False),
        ("openai:a@https://api.openai.com:443\\@x.invalid", "", False),
        ("openai:a@https://x.invalid#@api.openai.com", "", False),
        ("openai:a@https://x.invalid/api.openai.com", "", False),
        ("openai:a@https://api.openai.com", "no address", True),
        ("openai:a@https://api.anthropic.com", "", False),
        ("openai:a@http://localhost:8080", "", False),
        ("openai:a@http://localhost:8080", "http://localhost:8081", False),
        ("openai:a@http://proxy.invalid", "https://proxy.invalid", False),
        ("anthropic:a@https://api.openai.com", "", False),
        ("ollama:a@http://box.invalid:11434", "", False),
    ],
)
def test_a_providers_key_goes_only_to_it_or_to_the_origin_in_its_variable(
    model, in_variable, gets_key, monkeypatch
):
    spec = parse_model(model)
    monkeypatch.setenv(PROVIDERS[spec.kind].key, "the-key")
    monkeypatch.setenv(PROVIDERS[spec.kind].address, in_variable)
    assert find_endpoint(spec).key == ("the-key" if gets_key else "")


@pytest.mark.parametrize(
    ("host", "is_local"),
    [
        ("localhost", True),
        ("127.0.0.2", True),
        ("[::1]", True),
        ("1270000000", False),
        ("127.a.invalid", False),
    ],
)
def test_a_key_that_the_user_sends_unencrypted_draws_a_warning(host, is_local, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{host}:1")
    shown("openai:a")
    assert ("unencrypted" not in capsys.readouterr().err) == is_local
