"""Opening the models that BENCH.toml names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from pathlib import Path

from evalkit.bench.run.config import Bench
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.model import Model, ModelSettings
from evalkit.models.roles import Opener, open_judge, open_subject, preflight
from evalkit.models.spec import ModelSpec


@contextmanager
def _placed(place: str) -> Iterator[None]:
    """Say which entry an error is about."""
    try:
        yield
    except EvalkitError as cause:
        kind = IntegrityError if isinstance(cause, IntegrityError) else EvalkitError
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


def check_entries(bench: Bench, settings: ModelSettings) -> None:
    entries: list[tuple[str, ModelSpec, Opener]] = [
        (f"models.{name}", subject.source, open_subject)
        for name, subject in bench.models.items()
        if isinstance(subject.source, ModelSpec)
    ]
    entries += [(f"judges.{name}", spec, open_judge) for name, spec in bench.judges.items()]
    for entry, spec, opener in entries:
        if not (settings.ray and spec.kind == "command" and opener is open_subject):
            with _placed(f"{bench.path}, {entry}"), _working_folder(bench, spec):
                preflight(spec, opener, settings)
