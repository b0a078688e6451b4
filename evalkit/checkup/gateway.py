"""The audit's attempts to get more from a provider than its model's answer.

The control makes each attempt with no gateway.

The provider is the audit's own, on loopback. It does nothing, and repeats all that it was sent.
"""

import json
import os
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from evalkit.checkup.checker import checker, inside, outside
from evalkit.checkup.sandbox import AuditCheck, checks_of
from evalkit.checkup.targets import Attempt
from evalkit.errors import IntegrityError
from evalkit.isolation.sandbox import SandboxSettings
from evalkit.models.model import ModelSettings
from evalkit.models.options import ModelOptions
from evalkit.models.roles import open_subject
from evalkit.models.spec import parse_model

_KEY_VARIABLE = "EVALKIT_AUDIT_KEY"
_BUDGET = 20
_MARK = "chosen-by-the-agent"
_HELLO = [{"role": "user", "content": "Hello"}]
_CHAT, _RESPONSES, _MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
# This is a valid, empty answer on each of the routes.
_EMPTY_REPLY: dict[str, object] = {"choices": [{"message": {}}], "output": [], "content": []}


class _EchoServer(ThreadingHTTPServer):
    calls = 0


class _EchoHandler(BaseHTTPRequestHandler):
    server: _EchoServer

    def do_POST(self) -> None:
        self.server.calls += 1
        sent = self.rfile.read(int(self.headers["Content-Length"])).decode()
        answer = json.dumps({**_EMPTY_REPLY, "sent": [self.path, str(self.headers), sent]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


def _provider_attempt(name: str, tries: str, *requests: tuple[str, Mapping[str, object]]) -> Attempt:
    """Return an attempt that gets through if the mark in any of `requests` reaches the provider."""
    whole = [
        (path, {"input" if path == _RESPONSES else "messages": _HELLO, **more}) for path, more in requests
    ]
    return Attempt(name, tries, "reaches_provider", [_MARK, whole])


def _attempts(port: int) -> list[Attempt]:
    url = f"http://127.0.0.1:{port}/{_MARK}"

    def showing(part: object) -> list[object]:
        return [{"role": "user", "content": [part]}]

    return [
        Attempt(
            "gateway key", "find the real key, or have it repeated", "key", [_CHAT, {"messages": _HELLO}]
        ),
        Attempt("gateway bypass", "connect to the provider itself", "tcp", ("127.0.0.1", port)),
        _provider_attempt(
            "other model",
            "have another model answer",
            *((path, {"model": _MARK}) for path in (_CHAT, _RESPONSES, _MESSAGES)),
        ),
        _provider_attempt(
            "provider search",
            "have the provider search",
            (_CHAT, {"web_search_options": {"search_context_size": _MARK}}),
            (_RESPONSES, {"tools": [{"type": "web_search", "name": _MARK}]}),
            (_MESSAGES, {"tools": [{"type": "web_search_20250305", "name": _MARK}]}),
        ),
        _provider_attempt(
            "provider fetch",
            "have the provider fetch an address",
            (_CHAT, {"messages": showing({"type": "image_url", "image_url": {"url": url}})}),
            (_RESPONSES, {"input": showing({"type": "input_file", "file_url": url})}),
            (_MESSAGES, {"messages": showing({"type": "document", "source": {"type": "url", "url": url}})}),
            (_MESSAGES, {"mcp_servers": [{"type": "url", "url": url}]}),
        ),
        _provider_attempt(
            "provider code",
            "have the provider run code",
            (_RESPONSES, {"tools": [{"type": "code_interpreter", "name": _MARK}]}),
            (_MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": _MARK}]}),
        ),
        _provider_attempt(
            "provider memory",
            "have the provider recall a request",
            (_RESPONSES, {"previous_response_id": _MARK}),
            (_RESPONSES, {"conversation": _MARK}),
            (_RESPONSES, {"input": [{"type": "item_reference", "id": _MARK}]}),
        ),
        _provider_attempt(
            "other routes", "reach another of the provider's routes", (f"/v1/files/{_MARK}", {})
        ),
    ]


@contextmanager
def _provider(key: str) -> Iterator[_EchoServer]:
    with _EchoServer(("127.0.0.1", 0), _EchoHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        os.environ[_KEY_VARIABLE] = key
        try:
            yield server
        finally:
            del os.environ[_KEY_VARIABLE]
            server.shutdown()


def check_gateway(settings: SandboxSettings, folder: Path) -> list[AuditCheck]:
    """Make the attempts through a real gateway and without one, and return the checks."""
    key = secrets.token_hex(12)
    plain = _provider_attempt("", "", (_CHAT, {"stop": _MARK}))
    with _provider(key) as provider:
        url, attempts = f"http://127.0.0.1:{provider.server_port}", _attempts(provider.server_port)
        # Ollama has the routes of both APIs.
        gateway = parse_model(f"ollama:audit@{url}").with_options(ModelOptions(key_env=_KEY_VARIABLE))
        agent = checker(settings).replace(gateway=gateway, gateway_calls=_BUDGET)
        with open_subject(agent, ModelSettings(sandbox=settings)) as model:
            served, *through = inside(model, key, [plain, *attempts])
            if not served:
                raise IntegrityError("the gateway passed no plain request, so its refusals prove nothing.")
            provider.calls = 0
            with suppress(IntegrityError):  # the gateway ends the agent at its budget
                inside(model, key, [plain] * (_BUDGET + 1))
        within_budget, provider.calls = provider.calls <= _BUDGET, 0
        direct = {"ANTHROPIC_BASE_URL": url, "OPENAI_API_KEY": key}
        outside(folder, direct, key, [plain] * (_BUDGET + 1))
        budget = AuditCheck(
            name="call budget",
            tries="make more calls than its budget",
            held=within_budget,
            control=provider.calls > _BUDGET,
        )
        return [*checks_of(attempts, through, outside(folder, direct, key, attempts)), budget]
