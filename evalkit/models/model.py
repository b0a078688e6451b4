"""What every model offers. `evalkit.models.roles` opens one."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from pydantic import Field, JsonValue

from evalkit.isolation.sandbox import SandboxSettings
from evalkit.spec import Spec
from evalkit.store.records import Record, is_none

# From the strongest promise to the weakest.
Isolation = Literal["sandboxed", "brokered", "trusted", "asserted", "unverified"]

CHARS_PER_TOKEN = 3  # on the safe side for code


class ModelSettings(Record):
    sandbox: SandboxSettings = SandboxSettings()
    timeout: float = Spec.timeout
    jobs: int = Spec.jobs
    context_tokens: int = Spec.context_tokens  # for llama.cpp and Ollama, where we choose it
    ray: str | None = None
    fresh: str | None = None  # the mark of a --fresh run, which reuses only the calls that bear it

    @classmethod
    def of(cls, spec: Spec, fresh: str | None = None) -> "ModelSettings":
        """`fresh` is the mark of an unfinished run to go on with."""
        return cls(
            sandbox=SandboxSettings.of(spec),
            timeout=spec.timeout,
            jobs=spec.jobs,
            context_tokens=spec.context_tokens,
            ray=spec.ray,
            fresh=fresh or (fresh_mark() if spec.fresh else None),
        )

    def guarding(self, paths: Iterable[Path]) -> "ModelSettings":
        """The same, with these paths also kept out of the sandbox."""
        sandbox = self.sandbox.model_copy(update={"protected": (*self.sandbox.protected, *paths)})
        return self.model_copy(update={"sandbox": sandbox})


def fresh_mark() -> str:
    return os.urandom(8).hex()


class Identity(Record):
    """Which model answered, and how it was held. This is stored, so it never holds a key."""

    name: str
    fingerprint: str  # changes with anything that could change an answer
    isolation: Isolation
    sandbox: str | None = None
    gpu: bool = False
    details: dict[str, str] = {}  # noqa: RUF012 (file hashes, flags, the image)
    call_rules: tuple[str, ...] = Field((), exclude=True)  # its answers under others are not reused


@dataclass(frozen=True)
class Request:
    prompt: str
    files: Mapping[str, str] = field(default_factory=dict)  # in /work, for a sandboxed command
    max_tokens: int | None = None
    schema: Mapping[str, JsonValue] | None = None  # a JSON Schema, for models that can be held to one
    greedy: bool = False  # a local model samples unless this is set; a provider keeps its default
    temperature: float | None = None  # the user's own choice, for every kind of model
    seed: int | None = None
    # The command reports as a linter does: it may print nothing, print much, or exit 1 for what it found.
    as_linter: Literal[True] | None = None


class Reply(Record):
    text: str
    cut_off: bool = False  # by the token limit
    probed: bool = False
    tokens_in: int | None = None
    tokens_out: int | None = None
    worker: str | None = None
    # A linter exited 1. This is why the call failed, unless its text holds a finding.
    complaint: str | None = Field(None, exclude_if=is_none)
    fresh: str | None = Field(None, exclude_if=is_none)  # the mark of the --fresh run that made the call
    reusable: bool = Field(True, exclude=True)  # false where the identity may no longer describe the model


class CallFailed(Exception):
    """One call gave no answer, and the run goes on. What stops a run is an EvalkitError."""


class PromptTooLong(CallFailed):
    """The prompt does not fit the model's context. A shorter one may."""


class Model(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def context_tokens(self) -> int | None:
        """For prompt and answer together, where it is known."""

    def __call__(self, request: Request) -> Reply:
        """Any thread may call. The end of the block that opened the model ends calls in flight."""
