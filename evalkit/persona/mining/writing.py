"""Adding mined bugs to a dataset's file, in which users may have made corrections."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from evalkit.persona.records.targets import CHANGE_CHARS
from evalkit.persona.sources.pulls import Pull
from evalkit.store.files import replacing
from evalkit.store.run_folder import holds_something


def change_key(commit: str | None) -> str:
    """Return the part of a culprit's id by which a dataset tells its lines apart."""
    return (commit or "")[:CHANGE_CHARS]


def lines_of(out: Path) -> Iterator[tuple[str, Pull | None]]:
    """Yield each line of a valid dataset as it is written, with its record. An empty line has none."""
    if holds_something(out):
        with out.open(encoding="utf-8", newline="") as file:
            for line in file:
                text = line.removeprefix("\ufeff").strip()
                yield line, Pull.model_validate_json(text) if text else None


def add_bugs(out: Path, pulls: Iterator[Pull]) -> None:
    """Add each culprit's new bugs to its line, or else as a line at the end. Other lines keep their bytes.

    The culprits that have a line must come first, in the file's order.
    """
    with replacing(out) as file:
        new = next(pulls, None)
        for line, there in lines_of(out):
            if new and there and change_key(there.change) == change_key(new.change):
                line, new = _extended(line, new), next(pulls, None)
            file.write(line if line.endswith(("\n", "\r")) else f"{line}\n")
        file.writelines(_as_json(pull) + "\n" for pull in chain([new] if new else [], pulls))


def _extended(line: str, pull: Pull) -> str:
    """Return a line with more bugs. It is edited as plain JSON, so that unknown keys stay."""
    there, added = json.loads(line.removeprefix("\ufeff")), json.loads(_as_json(pull))
    there["comments"] = [*(there.get("comments") or ()), *added["comments"]]
    people = there["people"] if isinstance(there.get("people"), list) else []
    there["people"] = people + [name for name in added.get("people", ()) if name not in people]
    return json.dumps(there, ensure_ascii=False, separators=(",", ":"))


def _as_json(pull: Pull) -> str:
    """Return a line without the keys that say nothing of a bug, such as `reviewer`."""
    unused = {"id", "reviewer", "bot", "url", "start_line", "side", "diff_hunk"}
    placeless = {index for index, bug in enumerate(pull.comments) if not bug.path}
    exclude = {
        index: unused | ({"path", "line"} if index in placeless else set())
        for index in range(len(pull.comments))
    }
    return pull.model_dump_json(exclude={"comments": exclude})
