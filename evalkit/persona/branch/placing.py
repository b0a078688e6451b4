"""From a reviewer's findings on scrubbed code to findings with real paths and names."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property

from evalkit.persona.branch.change import LocalChange
from evalkit.persona.branch.results import PlacedFinding
from evalkit.persona.prep.reuse import Manifest
from evalkit.persona.prep.scrub.files import FileScrubber, NoFileScrubber
from evalkit.persona.records.findings import Changes, Finding
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.records.real_names import RealNames


class Placer:
    """It gives a finding the path of a real file, or none. Scrubbing keeps every line, so lines stay."""

    def __init__(
        self, change: LocalChange, shown: Sequence[FilePatch], manifest: Manifest, earlier: RealNames
    ) -> None:
        """`shown` is the change as the reviewer saw it. `earlier` has the names in a stored persona."""
        self._change, self._manifest = change, manifest
        self._changed = list(zip(shown, change.paths, strict=True))
        known = (str(name) for _, names in manifest.names for name in names)
        self.names = RealNames.union([earlier, RealNames.guessed(known), manifest.real_names])

    def placed(self, finding: Finding) -> PlacedFinding:
        """Return the finding as the user should read it. A place that is no file becomes part of its text."""
        body = self.names.restored(finding.body)
        if finding.path and (path := self._real_path(finding)):
            first, last = finding.lines or (None, None)
            return PlacedFinding(path=path, line=first, end_line=last, body=body)
        body = f"{self.names.restored(finding.place)}: {body}" if finding.place else body
        return PlacedFinding(path=None, line=None, end_line=None, body=body)

    def _real_path(self, finding: Finding) -> str | None:
        # acme-api/ and acme_api/ have one stand-in. The file with a change at that line is then meant.
        named = [(file, path) for file, path in self._changed if file.path == finding.path]
        touched = [path for file, path in named if len(named) == 1 or Changes([file]).touch(finding)]
        if found := next(iter([*touched, *(path for _, path in named)]), None):
            return found
        return self._unchanged.get(finding.path or "")

    @cached_property
    def _unchanged(self) -> dict[str, str]:
        """Every file of the tree, by its scrubbed path."""
        scrub = (NoFileScrubber if self._manifest.purpose.no_scrub else FileScrubber)(self._manifest.names)
        paths: Iterable[bytes] = map(os.fsencode, self._change.all_paths())
        return {scrub.path(path).decode(errors="replace"): path.decode(errors="replace") for path in paths}
