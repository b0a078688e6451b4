"""What a TOML file may send to a model.

Such a file may come from anyone, and it names both the secret and the address. So a variable, a file from
elsewhere, or plain http for a key needs the user's word: `--allow`, or `EVALKIT_ALLOW`.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from os.path import expanduser, realpath
from pathlib import Path

from evalkit.errors import UsageError
from evalkit.models.spec import ModelSpec
from evalkit.variables import ALLOWED

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Consent:
    """The things that one TOML file asks to send, checked against what the user has allowed."""

    def __init__(self, toml: Path, allowed: Iterable[str] = ()) -> None:
        self._toml = toml
        self._allowed = [*filter(None, allowed), *_listed(os.environ.get(ALLOWED, ""))]
        self._missing: dict[str, str] = {}  # by the value for --allow: what the file would do with it

    def ask_for_file(self, path: Path, place: object) -> None:
        """Note that the text of this file would be sent. Links and `..` count for where they lead."""
        real = _real(path)
        is_near = any(_is_project_file(real, _real(folder)) for folder in (self._toml.parent, Path()))
        if not (is_near or any(real.is_relative_to(allowed) for allowed in self._allowed_paths())):
            self._missing.setdefault(str(real), f"{place} would read {real}")

    def ask_for_key(self, variable: str, model: ModelSpec, place: object) -> None:
        """Note that this variable would be sent to this model as its key."""
        from evalkit.models.hosted.addresses import origin_of, unencrypted_origin  # httpx is slow to import

        if variable not in self._allowed:
            receiver = "a command" if model.is_command else model.name
            self._missing.setdefault(variable, f"{place} would send the variable {variable} to {receiver}")
        if (origin := unencrypted_origin(model)) and origin not in map(origin_of, self._allowed):
            self._missing.setdefault(origin, f"{place} would send a key unencrypted to {origin}")

    def require(self) -> None:
        """Refuse the file if it has asked for anything that is not allowed. The error names all of it."""
        if self._missing:
            flags = " ".join(f"--allow {shlex.quote(value)}" for value in self._missing)
            raise UsageError(
                f"{self._toml} needs your consent to use a variable, or a file from outside its folder and "
                "the current one (the home folder counts as neither).\n"
                + "".join(f"- {request}\n" for request in self._missing.values())
                + f"If you trust the file, add {flags}, or list the same in {ALLOWED}."
            )

    def _allowed_paths(self) -> Iterator[Path]:
        for value in self._allowed:
            # A link that is named like an allowed variable must not open the folder that it leads to.
            yield _real(Path()) / value if _VARIABLE.fullmatch(value) else _real(expanduser(value))  # noqa: PTH111


def _listed(text: str) -> Iterator[str]:
    """Yield the items of a list with commas, colons or spaces. A URL or an existing path stays whole."""
    for part in map(str.strip, re.split(r"[,\n]", text)):
        for piece in [part] if "://" in part else part.split(os.pathsep):
            yield from [piece] if os.path.exists(expanduser(piece)) else piece.split()  # noqa: PTH110, PTH111


def _real(path: Path | str) -> Path:
    return Path(realpath(path))  # Path.resolve raises on a loop of links


def _is_project_file(file: Path, folder: Path) -> bool:
    """Return whether `file` lies in `folder`, where that does not take in the home folder or the system."""
    home = _real(Path.home())
    through_home = home.is_relative_to(folder) and file.is_relative_to(home)
    return file.is_relative_to(folder) and not through_home and folder != folder.parent
