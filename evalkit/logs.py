"""Logs go to stderr: warnings and notices always, details with -v."""

import logging
import sys

import structlog
from structlog.typing import EventDict, WrappedLogger

from evalkit.terminal import visible

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


def _write(_: WrappedLogger, level: str, event: EventDict) -> EventDict:
    message = event.pop("event")
    details = "".join(f" {key}={value}" for key, value in event.items())
    prefix = "" if level == "info" else f"{level}: "
    # sys.stderr is looked up for each line: a progress bar swaps it, to keep lines above the bar.
    sys.stderr.write(visible(f"{prefix}{message}{details}") + "\n")
    raise structlog.DropEvent


def configure(*, verbose: bool) -> None:
    level = logging.DEBUG if verbose else logging.INFO
    structlog.configure(processors=[_write], wrapper_class=structlog.make_filtering_bound_logger(level))


def verbose() -> bool:
    return bool(log.is_enabled_for(logging.DEBUG))


configure(verbose=False)
