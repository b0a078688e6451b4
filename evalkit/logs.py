"""Lines on stderr. Nothing is written until a command, or a caller of the API, asks for it.

Python's logging is not used: it belongs to the program that imports evalkit.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from evalkit.terminal import visible

Level = Literal["quiet", "normal", "verbose"]


class _Log:
    level: Level = "quiet"

    def debug(self, message: str, **details: object) -> None:
        if self.level == "verbose":
            self.info(f"debug: {message}" + "".join(f" {key}={value}" for key, value in details.items()))

    def info(self, message: str) -> None:
        if self.level != "quiet":
            # sys.stderr is looked up for each line: a progress bar swaps it, to keep lines above the bar.
            sys.stderr.write(visible(message) + "\n")

    def warning(self, message: str) -> None:
        self.info(f"warning: {message}")

    @contextmanager
    def at(self, level: Level) -> Iterator[None]:
        before, self.level = self.level, level
        try:
            yield
        finally:
            self.level = before


log = _Log()


def warn(warnings: Iterable[str]) -> tuple[str, ...]:
    """Log each, and give them back for a result."""
    found = tuple(warnings)
    for warning in found:
        log.warning(warning)
    return found
