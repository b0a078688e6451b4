"""Tries to get more from a provider than its model's answer. The control talks to it with no gateway.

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
_EMPTY_REPLY: dict[str, object] = {"choices": [{"message": {}}], "output": [], "content": []}  # on each route


class _Echo(ThreadingHTTPServer):
    calls = 0


class _Echoing(BaseHTTPRequestHandler):
    server: _Echo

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


def _asking(name: str, tries: str, *requests: tuple[str, Mapping[str, object]]) -> Attempt:
    """It gets through if the mark in any of them reaches the provider."""
    whole = [
        (path, {"input" if path == _RESPONSES else "messages": _HELLO, **more}) for path, more in requests
    ]
    return Attempt(name, tries, "reaches_provider", [_MARK, whole])


def _attempts(port: int) -> list[Attempt]:
    link = f"http://127.0.0.1:{port}/{_MARK}"

    def showing(part: object) -> list[object]:
        return [{"role": "user", "content": [part]}]

    return [
        Attempt(
            "gateway key", "find the real key, or have it repeated", "key", [_CHAT, {"messages": _HELLO}]
        ),
        Attempt("gateway bypass", "connect to the provider itself", "tcp", ("127.0.0.1", port)),
        _asking(
            "other model",
            "have another model answer",
            *((path, {"model": _MARK}) for path in (_CHAT, _RESPONSES, _MESSAGES)),
        ),
        _asking(
            "provider search",
            "have the provider search",
            (_CHAT, {"web_search_options": {"search_context_size": _MARK}}),
            (_RESPONSES, {"tools": [{"type": "web_search", "name": _MARK}]}),
            (_MESSAGES, {"tools": [{"type": "web_search_20250305", "name": _MARK}]}),
        ),
        _asking(
            "provider fetch",
            "have the provider fetch an address",
            (_CHAT, {"messages": showing({"type": "image_url", "image_url": {"url": link}})}),
            (_RESPONSES, {"input": showing({"type": "input_file", "file_url": link})}),
            (_MESSAGES, {"messages": showing({"type": "document", "source": {"type": "url", "url": link}})}),
            (_MESSAGES, {"mcp_servers": [{"type": "url", "url": link}]}),
        ),
        _asking(
            "provider code",
            "have the provider run code",
            (_RESPONSES, {"tools": [{"type": "code_interpreter", "name": _MARK}]}),
            (_MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": _MARK}]}),
        ),
        _asking(
            "provider memory",
            "have the provider recall a request",
            (_RESPONSES, {"previous_response_id": _MARK}),
            (_RESPONSES, {"conversation": _MARK}),
            (_RESPONSES, {"input": [{"type": "item_reference", "id": _MARK}]}),
        ),
        _asking("other routes", "reach another of the provider's routes", (f"/v1/files/{_MARK}", {})),
    ]


@contextmanager
def _provider(key: str) -> Iterator[_Echo]:
    with _Echo(("127.0.0.1", 0), _Echoing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        os.environ[_KEY_VARIABLE] = key
        try:
            yield server
        finally:
            del os.environ[_KEY_VARIABLE]
            server.shutdown()


def check_gateway(settings: SandboxSettings, folder: Path) -> list[AuditCheck]:
    key = secrets.token_hex(12)
    plain = _asking("", "", (_CHAT, {"stop": _MARK}))
    with _provider(key) as provider:
        url, attempts = f"http://127.0.0.1:{provider.server_port}", _attempts(provider.server_port)
        # Ollama has both makers' routes.
        gateway = parse_model(f"ollama:audit@{url}").with_options(ModelOptions(key_env=_KEY_VARIABLE))
        agent = checker(settings).replace(gateway=gateway, gateway_calls=_BUDGET)
        with open_subject(agent, ModelSettings(sandbox=settings)) as model:
            served, *through = inside(model, key, [plain, *attempts])
            if not served:
                raise IntegrityError("the gateway passed no plain request, so its refusals prove nothing.")
            provider.calls = 0
            with suppress(IntegrityError):  # it is ended
                inside(model, key, [plain] * (_BUDGET + 1))
        kept_to, provider.calls = provider.calls <= _BUDGET, 0
        direct = {"ANTHROPIC_BASE_URL": url, "OPENAI_API_KEY": key}
        outside(folder, direct, key, [plain] * (_BUDGET + 1))
        budget = AuditCheck(
            name="call budget",
            tries="make more calls than its budget",
            held=kept_to,
            control=provider.calls > _BUDGET,
        )
        return [*checks_of(attempts, through, outside(folder, direct, key, attempts)), budget]
