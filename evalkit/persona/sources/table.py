"""The table of sources, and the one place where a source is chosen."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evalkit.errors import UsageError
from evalkit.persona.settings import EXAMPLES, SourceSettings
from evalkit.persona.sources.files import DatasetSource, ExampleBugsSource, ExampleSource
from evalkit.persona.sources.github_source import GitHubSource
from evalkit.persona.sources.source import Source
from evalkit.settings import flag

# The first that the settings name is taken. GitHub is the default, so it comes last.
SOURCES: tuple[type[Source], ...] = (DatasetSource, ExampleBugsSource, ExampleSource, GitHubSource)


def source_secrets() -> tuple[str, ...]:
    """Return the variables that hold any source's credentials, whether or not that source is in use."""
    return tuple(name for source in SOURCES for name in source.secrets)


def source_named_in(settings: SourceSettings) -> type[Source]:
    """Return the kind of source that the user asked for."""
    if settings.prs is not None and settings.last:
        raise UsageError("--prs and --last both choose the PRs. Keep one.")
    for named in (settings.named_sources, settings.chosen(*EXAMPLES)):
        if len(named) > 1:
            raise UsageError(f"{' and '.join(map(flag, named))} each say where the PRs come from. Keep one.")
    return next(source for source in SOURCES if source.is_named_in(settings))


@contextmanager
def open_source(settings: SourceSettings, folder: Path | None = None, **options: bool) -> Iterator[Source]:
    """Open the source that the user asked for.

    Without a `folder`, it keeps no file afterwards. The `options` are the fields `refresh`, `keep_quiet` and
    `whole` of a `Source`.
    """
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(TemporaryDirectory()))
        yield stack.enter_context(closing(source_named_in(settings)(settings, folder, **options)))
