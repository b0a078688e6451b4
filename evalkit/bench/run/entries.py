"""Opening the models that BENCH.toml names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from pathlib import Path

from evalkit.bench.run.config import Bench
from evalkit.errors import EvalkitError, IncompleteError, IntegrityError
from evalkit.models.dry_run import CountingModel, counting_model
from evalkit.models.model import Model, ModelSettings
from evalkit.models.roles import Opener, open_judge, open_subject, preflight, require_callable
from evalkit.models.spec import ModelSpec


@contextmanager
def _naming_entry(place: str) -> Iterator[None]:
    """Put `place` before the message of any error, to say which entry it is about."""
    try:
        yield
    except EvalkitError as cause:
        kind = type(cause) if isinstance(cause, IntegrityError | IncompleteError) else EvalkitError
        raise kind(f"{place}: {cause}") from cause


def _working_folder(bench: Bench, spec: ModelSpec) -> AbstractContextManager[None]:
    """Work in BENCH.toml's folder while a command is opened, since that is when its files are looked for."""
    return chdir(bench.path.parent if spec.is_command else Path())


@contextmanager
def opened(
    bench: Bench, entry: str, spec: ModelSpec, opener: Opener, settings: ModelSettings
) -> Iterator[Model]:
    """Open one entry's model for the length of the block. An error names the entry."""
    with _naming_entry(f"{bench.path}, {entry}"), ExitStack() as stack:
        with _working_folder(bench, spec):
            model = stack.enter_context(opener(spec, settings))
        yield model


def _opener(entry: str) -> Opener:
    return open_judge if entry.startswith("judges.") else open_subject


def counting_model_of(
    bench: Bench, entry: str, settings: ModelSettings, *, has_history: bool
) -> CountingModel:
    """Return a stand-in for one entry's model, which counts the calls of a dry run and makes none."""
    spec = bench.entries[entry]
    with _naming_entry(f"{bench.path}, {entry}"), _working_folder(bench, spec):
        return counting_model(spec, _opener(entry), settings, has_history=has_history)


def check_entries(bench: Bench, settings: ModelSettings) -> None:
    """Check that every model and judge can be opened, before any of them is called."""
    require_callable(((spec, _opener(entry)) for entry, spec in bench.entries.items()), settings)
    for entry, spec in bench.entries.items():
        if not (settings.ray and spec.kind == "command" and _opener(entry) is open_subject):
            with _naming_entry(f"{bench.path}, {entry}"), _working_folder(bench, spec):
                preflight(spec, _opener(entry), settings)


def guarded(settings: ModelSettings, protected: list[Path]) -> ModelSettings:
    """Return the settings with the `protected` files kept from every model under test.

    Paths become absolute, since a command is opened from BENCH.toml's folder.
    """
    paths = {"protected": protected, "mounts": settings.sandbox.mounts}
    absolute = {key: tuple(path.absolute() for path in listed) for key, listed in paths.items()}
    return settings.replace(sandbox=settings.sandbox.replace(**absolute))
