"""Opening the models that BENCH.toml names, and counting what their calls gave."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager
from pathlib import Path

from evalkit.bench.config import Bench
from evalkit.bench.record import Calls
from evalkit.errors import EvalkitError, IntegrityError
from evalkit.models.model import Model, ModelSettings, Reply
from evalkit.models.opening import open_judge, open_subject
from evalkit.models.preflight import Opener, preflight
from evalkit.models.runner import Failure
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
    return chdir(bench.path.parent if spec.kind in ("command", "broker") else Path())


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


def count_calls(results: Collection[Reply | Failure]) -> Calls:
    replies = [result for result in results if isinstance(result, Reply)]
    return Calls(
        finished=len(replies),
        failed=len(results) - len(replies),
        first_failure=next((result.reason for result in results if isinstance(result, Failure)), None),
        tokens_in=sum(reply.tokens_in or 0 for reply in replies) or None,
        tokens_out=sum(reply.tokens_out or 0 for reply in replies) or None,
    )
