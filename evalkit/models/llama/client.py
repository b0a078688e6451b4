"""A GGUF as a model: llama-server in the sandbox, with a prefix cache that cannot change an answer."""

import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalkit.isolation.backends import choose_backend, open_sandbox
from evalkit.isolation.sandbox import Backend, Mount, SandboxContents, SandboxSettings
from evalkit.logs import log
from evalkit.models.file_snapshot import FileSnapshot
from evalkit.models.hosted.dialects import chat, read_openai
from evalkit.models.llama import install
from evalkit.models.llama.batches import BATCH_TOKENS, TokenBatch, batches, preparations
from evalkit.models.llama.files import model_files
from evalkit.models.llama.header import GgufHeader, read_header
from evalkit.models.llama.server import WarmServer
from evalkit.models.model import (
    CallFailed,
    Identity,
    ModelSettings,
    PromptTooLong,
    Reply,
    Request,
    known_context,
)
from evalkit.models.options import OFF, ModelOptions, merged
from evalkit.models.spec import ModelSpec
from evalkit.store.digests import digest, file_digest
from evalkit.store.home import downloads

_PIECES_CHARS = 100_000
_USUAL_ANSWER_TOKENS = 256
_LONGEST_ANSWER_TOKENS = 1024  # unless asked: a small model may repeat itself until its context is full
# Written into a thought that is ended. Cut off in mid-sentence, a model tends to start thinking again.
_WRAP_UP = "\n\nI have thought enough. I will now write my final answer.\n"
_THINKING_TOKENS = {"minimal": 128, "low": 512, "medium": 1024, "high": 8192, "xhigh": 16_384, "max": 32_768}


def server_flags(context_tokens: int, *, gpu: bool) -> list[str]:
    """Return llama-server's flags, except for the model, the address and the threads."""
    return [
        *f"-c {context_tokens} -ub {BATCH_TOKENS} -np 1 --jinja --no-webui --offline --no-slots".split(),
        # Other ways to resume a prompt would cut it into other batches.
        *["--cache-ram", "0", "--ctx-checkpoints", "0", "--swa-full"],
        *(["-ngl", "999"] if gpu else ["-ngl", "0", "--device", "none"]),
    ]


def thinking_tokens(header: GgufHeader, options: ModelOptions) -> int:
    """Return the number of tokens after which the server ends a model's thinking and has it answer."""
    if not header.may_think or options.effort == OFF:
        return 0
    return _THINKING_TOKENS.get(options.effort or "medium", _THINKING_TOKENS["medium"])


@contextmanager
def open_llama(spec: ModelSpec, settings: ModelSettings) -> "Iterator[Llama]":
    """Open a GGUF as a model.

    The files and llama.cpp are fetched if need be; the server starts on first use.
    """
    backend, options = choose_backend(settings.sandbox), spec.options
    files = model_files(spec.target)
    snapshot = FileSnapshot([*files, *settings.sandbox.mounts])
    header = read_header(files[0])
    if not header.has_template:
        log.warning(f"{spec.name} has no chat template, so llama.cpp guesses one. Its answers may suffer.")
    if options.effort and not header.may_think:
        log.warning(f"effort has no effect on {spec.name}: its chat template offers no thinking.")
    # Thinking has room on top of the context, as far as the model's own allows.
    wanted = (known_context(spec, settings) or 0) + (thinking := thinking_tokens(header, options))
    context = min(wanted, header.context_tokens or wanted)
    thinking = min(thinking, context // 2) if context < wanted else thinking
    flags = server_flags(context, gpu=settings.sandbox.gpu)
    program, engine_mounts, engine = _engine(backend, settings.sandbox)
    details = {"model_sha256": " ".join(map(file_digest, files)), "flags": shlex.join(flags), **engine}
    details |= {"thinking_tokens": str(thinking)} if thinking else {}
    details |= {name: str(value) for name, value in options.decisive.items()}
    mounts = [*_model_mounts(files, backend), *engine_mounts]
    contents = SandboxContents(tuple(mounts), image="reviewer" if engine else "llama")
    with open_sandbox(settings.sandbox, contents) as sandbox:
        if sandbox.image_id:
            details["image"] = sandbox.image_id
        is_slow = install.is_slow_build(Path(program)) if engine else not settings.sandbox.image
        threads = str(install.usable_cores())
        identity = Identity(
            name=spec.name,
            fingerprint=digest("llama", backend, details),
            isolation="asserted" if sandbox.backend == "asserted" else "sandboxed",
            sandbox=sandbox.backend,
            gpu=settings.sandbox.gpu,
            details=details | {"threads": threads} | ({"slow": install.SLOW} if is_slow else {}),
            options=options,
        )
        argv = [program, "-m", mounts[0].target, "-t", threads, *flags]
        with closing(WarmServer(sandbox, argv, spec.name)) as server:
            yield Llama(identity, context - thinking, thinking, header, server, settings.timeout, snapshot)


def _engine(backend: Backend, settings: SandboxSettings) -> tuple[str, list[Mount], dict[str, str]]:
    """Return the server's path, the mounts that it needs, and its hashes.

    An image may bring its own server.
    """
    if backend != "docker":
        server = install.find_or_install_server()
        program = str(server)
        mounts = [Mount(path, str(path)) for path in install.install_paths(server)]
    elif not settings.image and (fast := install.fast_server()):
        server, program, mounts = fast, "/engine/bin/llama-server", [Mount(fast.parent.parent, "/engine")]
    else:
        return "llama-server", [], {}
    if settings.gpu and server.is_relative_to(downloads().resolve()):
        log.warning(
            "--gpu has no effect on evalkit's llama.cpp. Put a build for your GPU on PATH, or in --image."
        )
    libraries = digest(*map(file_digest, install.libraries(server)))
    return program, mounts, {"server_sha256": file_digest(server), "libraries_digest": libraries}


def _model_mounts(files: Sequence[Path], backend: Backend) -> list[Mount]:
    folder = files[0].absolute().parent if backend == "asserted" else Path("/model")
    return [Mount(file.resolve(), str(folder / file.name)) for file in files]


class Llama:
    """A model under llama-server. It answers one call at a time."""

    def __init__(
        self,
        identity: Identity,
        context_tokens: int,
        thinking: int,
        header: GgufHeader,
        server: WarmServer,
        timeout: float,
        snapshot: FileSnapshot,
    ) -> None:
        self.identity, self.context_tokens = identity, context_tokens
        self._header, self._server, self._timeout = header, server, timeout
        self._snapshot, self._thinking = snapshot, thinking
        self._lock = threading.Lock()
        self._cached: list[TokenBatch] = []

    def __call__(self, request: Request) -> Reply:
        body = self._body(request)
        with self._lock:
            self._server.start()
            deadline = time.monotonic() + self._timeout
            cached, self._cached = self._cached, []
            rendered = self._post("/apply-template", body, deadline)["prompt"]
            text = {"content": rendered, "add_special": True}
            # The pieces of a prompt that is far too long would be too large an answer.
            with_pieces = len(rendered) < _PIECES_CHARS
            tokens = self._post("/tokenize", text | {"with_pieces": with_pieces}, deadline)["tokens"]
            room = min(request.max_tokens or _USUAL_ANSWER_TOKENS, self.context_tokens // 2)
            if len(tokens) + room > self.context_tokens:
                self._cached = cached
                raise PromptTooLong(
                    f"the prompt has {len(tokens)} tokens, which leaves no room for an answer of {room} "
                    f"in a context of {self.context_tokens} (--context-tokens)"
                )
            if not with_pieces:
                tokens = self._post("/tokenize", text | {"with_pieces": True}, deadline)["tokens"]
            prepared = [] if self._header.is_recurrent else self._prepare(cached, tokens, deadline)
            answer = self._post("/v1/chat/completions", body, deadline)
            self._cached = prepared
        self._snapshot.require_unchanged()
        # The server counts the batches that were prepared for this very call as cached.
        return read_openai(answer).answer(request).replace(probed=True, tokens_cached=None)

    def start(self) -> None:
        """Start the server now, and wait until the model has loaded."""
        with self._lock:
            self._server.start()

    @property
    def usual_limit(self) -> int:
        """The token limit for a request that sets none, thinking included."""
        return _LONGEST_ANSWER_TOKENS + self._thinking

    def forward(
        self, path: str, body: Mapping[str, object], seconds_left: Callable[[], float]
    ) -> tuple[int, bytes]:
        """Pass on an agent's request, and return the status and body of the answer.

        Such a request uses llama.cpp's own prefix cache.
        """
        with self._lock:
            self._server.start()
            self._cached = []
            answer = self._server.send(
                path, to_json(self._neutralised(body)), time.monotonic() + seconds_left()
            )
        self._snapshot.require_unchanged()
        return answer

    def _neutralised(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {
                key: inner if key.startswith("stop") else self._neutralised(inner)
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return list(map(self._neutralised, value))
        return self._header.neutralised(value) if isinstance(value, str) else value

    def thinking_fields(self, tokens: int | None = None) -> dict[str, object]:
        """Return the request fields that set the effort and bound thinking, to `tokens` if given."""
        fields, effort = dict[str, object](), self.identity.options.effort
        if self._thinking:
            # The key has had two names. A server that knows neither still has the room.
            names = "reasoning_budget_tokens", "thinking_budget_tokens"
            fields |= dict.fromkeys(names, self._thinking if tokens is None else tokens)
            fields["reasoning_budget_message"] = _WRAP_UP
        if effort:
            switch = {"enable_thinking": False} if effort == OFF else {"reasoning_effort": effort}
            fields["chat_template_kwargs"] = switch
        return fields

    def _body(self, request: Request) -> dict[str, object]:
        prompt = self._header.neutralised(request.prompt).encode(errors="replace").decode()
        history = [list(map(self._header.neutralised, pair)) for pair in request.history or ()]
        options, limit = self.identity.options, request.max_tokens or _LONGEST_ANSWER_TOKENS
        thinking = min(self._thinking, limit // 2) if request.firm else self._thinking
        body: dict[str, object] = {
            "messages": chat(
                prompt, options.system and self._header.neutralised(options.system.text), history
            ),
            "max_tokens": limit if request.firm else limit + thinking,
            **self.thinking_fields(thinking),
            "cache_prompt": False if self._header.is_recurrent else None,
            "temperature": 0 if request.greedy and request.temperature is None else request.temperature,
            "seed": None if request.seed is None else request.seed % (2**32 - 1),  # 2**32 - 1 means random
        }
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        return merged(body, options.extra)

    def _prepare(
        self, cached: list[TokenBatch], tokens: list[dict[str, Any]], deadline: float
    ) -> list[TokenBatch]:
        """Bring the server's cache to the state that a cold start would reach, and return the batches."""
        wanted = batches([token["id"] for token in tokens], [str(token["piece"]) for token in tokens])
        for prompt in preparations(cached, wanted):
            self._post("/completion", {"prompt": prompt, "n_predict": 0}, deadline)
        return wanted

    def _post(self, path: str, body: Mapping[str, object], deadline: float) -> Any:
        status, answer = self._server.post(path, body, deadline)
        if status == 200:
            return answer
        raise refusal(status, str(answer))


def refusal(status: int, answer: str) -> CallFailed:
    """Return the failure for an error response of llama-server."""
    kind = PromptTooLong if "exceed_context_size_error" in answer else CallFailed
    return kind(f"llama-server answered {status}: {answer[:300]}")
