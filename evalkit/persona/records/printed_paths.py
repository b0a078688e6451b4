"""Which file of a repository a tool means by the path that it printed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize
from urllib.parse import unquote

from evalkit.isolation.sandbox import TREE

_MOST_STEPS = 200
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_PERMALINK = re.compile(r"https?://\S+?/blob/[^/]+/")
_HOST_TREE = re.compile(rf"/(?:.*?/)?evalkit-\w+/{TREE}/")  # where a command on the host finds the tree
_LIBRARIES = {"site-packages", "dist-packages", "node_modules"}


@dataclass(frozen=True)
class Repository:
    """What is known of a repository besides its diff."""

    files: Callable[[], Iterable[str]] = tuple  # it lists the tree, if there is one
    is_folder: Callable[[str], bool] = lambda _: False  # would a clone's folder have this name?
    has_short_paths: bool = True  # false where every relative path is known to be whole


class PrintedPaths:
    """A map from the paths that a tool prints to the repository's own.

    A path is `src/a.py` if it is that, lies at that place under the repository's folder, or is the end of no
    other file of the diff, as `a.py` may be.
    """

    def __init__(self, changed: Iterable[str], root: str | None, repository: Repository) -> None:
        # macOS spells an accent in a file's name as a character of its own.
        self._changed = {normalize("NFC", path): path for path in changed}
        self._roots = (f"{root}/", f"{posixpath.basename(root)}/") if root else ()
        self._repository = repository
        self._named: dict[str, str] = {}

    def is_changed(self, path: str) -> bool:
        """Return whether this very path is one of the diff's."""
        return normalize("NFC", path) in self._changed

    def named(self, path: str) -> str:
        """Return the repository's spelling of a path. One that names no known file only loses its root."""
        if path not in self._named:
            found = normalize("NFC", path) if self.is_changed(path) else self._resolved(path)
            self._named[path] = self._changed.get(found, found)
        return self._named[path]

    def together(self, paths: Iterable[str]) -> dict[str, str]:
        """Return what each path of one answer names. They may show in which folder the tool was run."""
        plain = {path: _plain(path) for path in paths}
        absolute = {path: text for path, text in plain.items() if _ABSOLUTE.match(text)}
        relative = {path: text for path, text in plain.items() if path not in absolute}
        named = {path: self.named(path) for path in plain}
        shown = self._under_one_root(absolute) | self._under_one_folder(relative)
        return named | {path: self._changed.get(found, found) for path, found in shown.items()}

    def fitting(self, path: str) -> list[str]:
        """Return the diff's files whose paths end with this one, unless it is a whole path itself."""
        plain = _plain(path)
        if not self._repository.has_short_paths or self._is_known(plain):
            return []
        return [file for file in self._ending_with(plain) if file in self._changed]

    def _resolved(self, path: str) -> str:
        plain = _plain(path)
        if plain in self._changed:
            return plain
        if root := next(filter(plain.startswith, self._roots), None):
            return plain.removeprefix(root)
        if on_host := _HOST_TREE.match(plain):
            return plain[on_host.end() :]
        if _ABSOLUTE.match(plain):
            return self._known_end(plain) or path
        if self._is_known(plain):
            return plain
        first, _, rest = plain.partition("/")
        if (first in ("a", "b") or self._is_repository(first)) and self._is_known(rest):
            return rest
        return fits[0] if len(fits := self.fitting(plain)) == 1 else path

    def _known_end(self, absolute: str) -> str | None:
        """Return the longest end of an absolute path that is a known file.

        Where the path runs through the repository's folder, no folder below that one may be dropped.
        """
        steps = absolute.split("/")[:_MOST_STEPS]
        folders = [at for at, step in enumerate(steps[:-1]) if self._is_repository(step)]
        for start in range(1, folders[-1] + 2 if folders else len(steps)):
            if steps[start - 1] in _LIBRARIES:
                break
            if self._is_known(end := "/".join(steps[start:])):
                return end
        return None

    def _under_one_root(self, absolute: dict[str, str]) -> dict[str, str]:
        """Return the paths without the shortest root that any of them shows.

        Beside `/ci/src/a.py`, which is the diff's `src/a.py`, `/ci/tests/b.py` is not its `b.py`.
        """
        ends = ((text, normalize("NFC", self.named(path))) for path, text in absolute.items())
        roots = [text.removesuffix(end) for text, end in ends if text.endswith(f"/{end}")]
        if not (root := min(roots, key=len, default="").rstrip("/")):
            return {}
        return {path: text[len(root) + 1 :] for path, text in absolute.items() if text.startswith(f"{root}/")}

    def _under_one_folder(self, relative: dict[str, str]) -> dict[str, str]:
        """Return the paths with their subfolder, if exactly one holds all of those that are known."""
        if not self._repository.has_short_paths or all(map(self.is_changed, relative.values())):
            return {}
        folders = {
            path: {file.removesuffix(text) for file in self._ending_with(text)}
            for path, text in relative.items()
        }
        known = [found for found in folders.values() if found]
        if not known or len(shared := set.intersection(*known)) != 1:
            return {}
        (folder,) = shared
        return {path: folder + text for path, text in relative.items() if folders[path]}

    def _is_repository(self, folder: str) -> bool:
        return folder == TREE or self._repository.is_folder(folder)

    def _is_known(self, plain: str) -> bool:
        return plain in self._changed or plain in self._by_name.get(posixpath.basename(plain), ())

    def _ending_with(self, plain: str) -> list[str]:
        same_name = self._by_name.get(posixpath.basename(plain), ())
        return sorted(file for file in same_name if f"/{file}".endswith(f"/{plain}"))

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        """Every known file by the last step of its path. A tree is listed only once this is needed."""
        found = defaultdict(set)
        for file in (*self._changed, *self._repository.files()):
            composed = normalize("NFC", file)
            found[posixpath.basename(composed)].add(composed)
        return dict(found)


def _plain(path: str) -> str:
    """Return a URI, a link to a file on GitHub or a Windows path as a POSIX path without leading `../`."""
    path = path[link.end() :] if (link := _PERMALINK.match(path)) else path
    plain = posixpath.normpath(normalize("NFC", unquote(path)).removeprefix("file:").replace("\\", "/"))
    return re.sub(r"\A(?:\.\./)++|\A/(?=/)", "", plain)
