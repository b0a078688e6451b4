"""Opening the models that BENCH.toml names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from pathlib import Path

from evalkit.bench.run.config import Bench
from evalkit.errors import EvalkitError, IncompleteError, IntegrityError
from evalkit.models.dry_run import CountingModel, counting_model
from evalkit.models.model import Model, ModelSettings
from evalkit.models.roles import Opener, open_judge, open_subject, preflight, require_prices
from evalkit.models.spec import ModelSpec


@contextmanager
def _placed(place: str) -> Iterator[None]:
    """Say which entry an error is about."""
    try:
        yield
    except EvalkitError as cause:
        kind = type(cause) if isinstance(cause, IntegrityError | IncompleteError) else EvalkitError
        raise kind(f"{place}: {cause}") from cause


def _working_folder(bench: Bench, spec: ModelSpec) -> AbstractContextManager[None]:
    """A command's files are looked for, once, from the working folder."""
    return chdir(bench.path.parent if spec.is_command else Path())


@contextmanager
def opened(
    bench: Bench, entry: str, spec: ModelSpec, opener: Opener, settings: ModelSettings
) -> Iterator[Model]:
    with _placed(f"{bench.path}, {entry}"), ExitStack() as stack:
        with _working_folder(bench, spec):
            model = stack.enter_context(opener(spec, settings))
        yield model


def _opener(entry: str) -> Opener:
    return open_judge if entry.startswith("judges.") else open_subject


def counting_model_of(
    bench: Bench, entry: str, settings: ModelSettings, *, has_history: bool
) -> CountingModel:
    spec = bench.entries[entry]
    with _placed(f"{bench.path}, {entry}"), _working_folder(bench, spec):
        return counting_model(spec, _opener(entry), settings, has_history=has_history)


def check_entries(bench: Bench, settings: ModelSettings) -> None:
    require_prices(((spec, _opener(entry)) for entry, spec in bench.entries.items()), settings)
    for entry, spec in bench.entries.items():
        if not (settings.ray and spec.kind == "command" and _opener(entry) is open_subject):
            with _placed(f"{bench.path}, {entry}"), _working_folder(bench, spec):
                preflight(spec, _opener(entry), settings)


def guarded(settings: ModelSettings, protected: list[Path]) -> ModelSettings:
    """Paths become absolute, since a command is opened from BENCH.toml's folder."""
    paths = {"protected": protected, "mounts": settings.sandbox.mounts}
    absolute = {key: tuple(path.absolute() for path in listed) for key, listed in paths.items()}
    return settings.replace(sandbox=settings.sandbox.replace(**absolute))
