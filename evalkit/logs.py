"""The log: lines on stderr. Nothing is written until a command, or a caller of the API, asks for it.

structlog renders and writes the lines. Neither its global configuration nor Python's logging is used:
both belong to the program that imports evalkit.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Literal

from evalkit.terminal import inert, visible

if TYPE_CHECKING:
    from structlog import BoundLogger
    from structlog.typing import EventDict

Level = Literal["quiet", "normal", "verbose"]

_PREFIXES = {"debug": "debug: ", "info": "", "warning": "warning: "}


class _Log:
    """The process's log. It drops what `level` hides before structlog is imported, which is slow."""

    level: Level = "quiet"

    def debug(self, message: str, **details: object) -> None:
        """Write a line that only --verbose shows. Each detail follows the message as `key=value`."""
        if self.level == "verbose":
            _logger().debug(message, **details)

    def info(self, message: str) -> None:
        if self.level != "quiet":
            _logger().info(message)

    def warning(self, message: str) -> None:
        if self.level != "quiet":
            _logger().warning(message)

    @contextmanager
    def at(self, level: Level) -> Iterator[None]:
        """Use `level` within the block."""
        before, self.level = self.level, level
        try:
            yield
        finally:
            self.level = before


log = _Log()


def warn(warnings: Iterable[str]) -> tuple[str, ...]:
    """Log each warning, and return them all, so that a result can hold them too."""
    logged = tuple(warnings)
    for warning in logged:
        log.warning(warning)
    return logged


class _Stderr:
    """Where structlog sends a finished line."""

    def info(self, line: str) -> None:
        # sys.stderr is looked up for each line: a progress bar swaps it, to keep lines above the bar.
        sys.stderr.write(line + "\n")

    debug = warning = info


@cache
def _logger() -> "BoundLogger":
    import structlog

    # Whatever is not given here would come from the global configuration.
    logger: BoundLogger = structlog.wrap_logger(
        _Stderr(),
        processors=[_render],
        wrapper_class=structlog.BoundLogger,
        context_class=dict,
        cache_logger_on_first_use=True,
    )
    return logger


def _render(_: object, method: str, event: "EventDict") -> str:
    """Return an event as the line that users see."""
    message = event.pop("event")
    details = "".join(f" {key}={value}" for key, value in event.items())
    return inert(visible(f"{_PREFIXES[method]}{message}{details}"))
