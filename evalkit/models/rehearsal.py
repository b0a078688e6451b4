"""For --dry-run: a model that is never called, and a cache that is never written."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.models.model import Identity, ModelSettings, Reply, Request, known_context
from evalkit.models.roles import Opener, unopened_identity
from evalkit.models.spec import ModelSpec
from evalkit.store.cache import Cache, open_cache


@dataclass
class Understudy:
    """It stands in for a model, and counts what that would be asked."""

    identity: Identity
    context_tokens: int | None
    answer: Callable[[Request], str] = lambda _: ""
    prompts: Counter[int] = field(default_factory=Counter)  # by their characters

    def __call__(self, request: Request) -> Reply:
        self.count(request.prompt)
        return Reply(text=self.answer(request))

    def count(self, prompt: str, more: int = 0) -> None:
        system = self.identity.options.system
        self.prompts[len(prompt) + more + (len(system.text) if system else 0)] += 1


def understudy(spec: ModelSpec, opener: Opener, settings: ModelSettings, *, has_history: bool) -> Understudy:
    """Opening a model can take a download, so that is done only where it may have finished calls."""
    if has_history and (spec.is_command or spec.kind == "llama"):
        with suppress(EvalkitError), opener(spec, settings.model_copy(update={"ray": None})) as model:
            return Understudy(model.identity, model.context_tokens)
    return Understudy(unopened_identity(spec, opener, settings), known_context(spec, settings))


class Draft:
    """A cache that reads another, and keeps its own changes in memory."""

    def __init__(self, under: Cache | None) -> None:
        self._under = under
        self._changed: dict[str, bytes | None] = {}

    def get(self, key: str) -> bytes | None:
        return self._changed[key] if key in self._changed else self._under.get(key) if self._under else None

    def keep(self, key: str, value: str) -> bytes:
        self._changed[key] = kept = self.get(key) or value.encode()
        return kept

    def drop(self, key: str, value: bytes) -> None:
        self._changed[key] = None


@contextmanager
def open_draft(path: Path) -> Iterator[Draft]:
    with ExitStack() as stack:
        under = None
        with suppress(EvalkitError, OSError):
            under = stack.enter_context(open_cache(path)) if path.exists() else None
        yield Draft(under)
