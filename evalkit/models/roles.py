"""From a spec to a model, held as its role demands."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from evalkit.models.command.line import masked
from evalkit.models.kinds import open_here
from evalkit.models.model import Identity, Model, ModelSettings, known_context
from evalkit.models.prices import require_price
from evalkit.models.spec import ModelSpec
from evalkit.settings import RunSettings
from evalkit.variables import PROVIDERS

Opener = Callable[[ModelSpec, ModelSettings], AbstractContextManager[Model]]


def open_subject(spec: ModelSpec, settings: ModelSettings) -> AbstractContextManager[Model]:
    """The model under test: a reviewer, or a subject of the bench."""
    if settings.ray and spec.is_sandboxed:
        from evalkit.models.cluster.driver import open_cluster  # Ray is an extra, and slow to import

        return open_cluster(spec, settings)
    return open_here(spec, settings, under_test=True)


def open_judge(spec: ModelSpec, settings: ModelSettings) -> AbstractContextManager[Model]:
    """A judge's command runs on the host. `overlap` takes no prompt, so it cannot be opened."""
    return open_here(spec, settings, under_test=False)


def preflight(spec: ModelSpec, opener: Opener, settings: ModelSettings) -> None:
    """Meet a missing key, file or sandbox now, not after hours of another model's calls. It makes no call."""
    if spec.kind == "llama":  # opening one hashes all of its weights
        from evalkit.models.llama.files import model_files
        from evalkit.models.llama.header import read_header

        read_header(model_files(spec.target)[0])
    else:
        with opener(spec, settings):
            pass


def unopened_identity(spec: ModelSpec, opener: Opener, settings: ModelSettings) -> Identity:
    """Enough for a price. Only a hosted model's has its real fingerprint."""
    if spec.kind in PROVIDERS:
        from evalkit.models.hosted.endpoint import hosted_identity

        return hosted_identity(spec, known_context(spec, settings))
    on_host = spec.kind == "broker" or (spec.kind == "command" and opener is open_judge)
    name = masked(spec.name, spec.name)
    own = Identity(
        name=name, fingerprint=name, isolation="trusted" if on_host else "sandboxed", options=spec.options
    )
    if spec.gateway:
        return own.behind(unopened_identity(spec.gateway, opener, settings), spec.gateway_calls)
    return own


def require_prices(models: Iterable[tuple[ModelSpec, Opener]], settings: ModelSettings) -> None:
    """Before the first call of any of them."""
    for spec, opener in models if settings.max_cost is not None else ():
        require_price(unopened_identity(spec, opener, settings))


def idle_model_flags(
    spec: RunSettings, subjects: Sequence[ModelSpec], judges: Sequence[ModelSpec]
) -> Iterator[str]:
    """A warning for the settings that none of these models takes."""
    if not any(model.is_sandboxed for model in subjects):
        idle, reason = "sandbox image mount gpu memory probe ray", "no model runs in a sandbox"
        if any(model.kind == "llama" for model in judges):
            idle, reason = "image mount probe ray", "only the judge is sandboxed"
        if any(model.kind == "broker" for model in subjects):
            reason = "a broker runs on the host, with no sandbox"
        yield from spec.without_effect(reason, *idle.split())
    local = any(model.gateway and model.gateway.kind == "llama" for model in subjects)
    if not (local or any(model.kind in ("llama", "ollama") for model in (*subjects, *judges))):
        yield from spec.without_effect("it is for llama: and ollama: models", "context_tokens")
