"""A GGUF as a model: llama-server in the sandbox, with a prefix cache that cannot change an answer."""

import shlex
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evalkit.isolation.backends import choose_backend, open_sandbox
from evalkit.isolation.sandbox import Backend, Contents, Mount
from evalkit.models.hosted.dialects import read_openai
from evalkit.models.llama import install as llama_install
from evalkit.models.llama.batches import BATCH_TOKENS, Batch, batches, preparations
from evalkit.models.llama.files import model_files
from evalkit.models.llama.header import Header, read_header
from evalkit.models.llama.server import WarmServer
from evalkit.models.model import CallFailed, Identity, Model, ModelSettings, PromptTooLong, Reply, Request
from evalkit.models.spec import ModelSpec
from evalkit.models.watch import Watch
from evalkit.store.digests import digest, file_digest

_USUAL_ANSWER_TOKENS = 256
_LONGEST_ANSWER_TOKENS = 1024  # unless asked: a small model may repeat itself until its context is full


def server_flags(context_tokens: int, *, gpu: bool) -> list[str]:
    """All but the model, the address and the threads."""
    return [
        *f"-c {context_tokens} -ub {BATCH_TOKENS} -np 1 --jinja --no-webui --offline --no-slots".split(),
        # Other ways to resume a prompt would cut it into other batches.
        *["--cache-ram", "0", "--ctx-checkpoints", "0", "--swa-full"],
        *(["-ngl", "999"] if gpu else ["-ngl", "0", "--device", "none"]),
    ]


@contextmanager
def open_llama(spec: ModelSpec, settings: ModelSettings) -> Iterator[Model]:
    backend = choose_backend(settings.sandbox)
    files = model_files(spec.target)
    watch = Watch([*files, *settings.sandbox.mounts])
    header = read_header(files[0])
    context = min(settings.context_tokens, header.context_tokens or settings.context_tokens)
    flags = server_flags(context, gpu=settings.sandbox.gpu)
    details = {"model_sha256": " ".join(map(file_digest, files)), "flags": shlex.join(flags)}
    mounts = _model_mounts(files, backend)
    program = "llama-server"
    if backend != "docker":
        server = llama_install.find_or_install_server()
        program = str(server)
        mounts += [Mount(path, str(path)) for path in llama_install.install_paths(server)]
        details["server_sha256"] = file_digest(server)
        details["libraries_digest"] = digest(*map(file_digest, llama_install.libraries(server)))
    with open_sandbox(settings.sandbox, Contents(tuple(mounts), image="llama")) as sandbox:
        if sandbox.image_id:
            details["image"] = sandbox.image_id
        threads = str(llama_install.usable_cores())
        identity = Identity(
            name=spec.name,
            fingerprint=digest("llama", backend, details),
            isolation="asserted" if sandbox.backend == "asserted" else "sandboxed",
            sandbox=sandbox.backend,
            gpu=settings.sandbox.gpu,
            details=details | {"threads": threads},
        )
        argv = [program, "-m", mounts[0].target, "-t", threads, *flags]
        with closing(WarmServer(sandbox, argv, spec.name)) as warm:
            yield _Llama(identity, context, header, warm, settings.timeout, watch)


def _model_mounts(files: Sequence[Path], backend: Backend) -> list[Mount]:
    folder = files[0].absolute().parent if backend == "asserted" else Path("/model")
    return [Mount(file.resolve(), str(folder / file.name)) for file in files]


class _Llama:
    def __init__(
        self,
        identity: Identity,
        context_tokens: int,
        header: Header,
        server: WarmServer,
        timeout: float,
        watch: Watch,
    ) -> None:
        self.identity, self.context_tokens = identity, context_tokens
        self._header, self._server, self._timeout = header, server, timeout
        self._watch = watch
        self._turn = threading.Lock()
        self._cached: list[Batch] = []

    def __call__(self, request: Request) -> Reply:
        body = self._body(request)
        with self._turn:
            self._server.start()
            deadline = time.monotonic() + self._timeout
            cached, self._cached = self._cached, []
            rendered = self._post("/apply-template", body, deadline)["prompt"]
            text = {"content": rendered, "add_special": True}
            tokens = self._post("/tokenize", text, deadline)["tokens"]
            room = min(request.max_tokens or _USUAL_ANSWER_TOKENS, self.context_tokens // 2)
            if len(tokens) + room > self.context_tokens:
                self._cached = cached
                raise PromptTooLong(
                    f"the prompt has {len(tokens)} tokens, which leaves no room for an answer of {room} "
                    f"in a context of {self.context_tokens} (--context-tokens)"
                )
            prepared = self._prepare(cached, text, deadline)
            answer = self._post("/v1/chat/completions", body, deadline)
            self._cached = prepared
        self._watch.require_unchanged()
        return read_openai(answer).model_copy(update={"probed": True})

    def _body(self, request: Request) -> dict[str, object]:
        prompt = self._header.neutralised(request.prompt).encode(errors="replace").decode()
        body: dict[str, object] = {
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": request.max_tokens or _LONGEST_ANSWER_TOKENS,
            "temperature": 0 if request.greedy and request.temperature is None else request.temperature,
            "seed": None if request.seed is None else request.seed % (2**32 - 1),  # the last means random
        }
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
        return {key: value for key, value in body.items() if value is not None}

    def _prepare(self, cached: list[Batch], text: dict[str, object], deadline: float) -> list[Batch]:
        """Pieces are asked for only now: those of a prompt that is far too long would be too large."""
        tokens = self._post("/tokenize", text | {"with_pieces": True}, deadline)["tokens"]
        wanted = batches([token["id"] for token in tokens], [str(token["piece"]) for token in tokens])
        for prompt in preparations(cached, wanted):
            self._post("/completion", {"prompt": prompt, "n_predict": 0}, deadline)
        return wanted

    def _post(self, path: str, body: Mapping[str, object], deadline: float) -> Any:
        status, answer = self._server.post(path, body, deadline)
        if status == 200:
            return answer
        kind = PromptTooLong if "exceed_context_size_error" in str(answer) else CallFailed
        raise kind(f"llama-server answered {status}: {str(answer)[:300]}")
