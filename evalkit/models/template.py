"""Prompts are Markdown files with $placeholders, which a user can read and replace."""

from collections.abc import Collection
from pathlib import Path
from string import Template

from evalkit import limits
from evalkit.errors import EvalkitError
from evalkit.store.files import read_text


def read_template(
    path: Path, *, needs: Collection[str], may_use: Collection[str] = (), task: str | None = None
) -> Template:
    """Fill it with `safe_substitute`, which leaves any other $ as it stands."""
    first, _, rest = (read_text(path, limit=limits.SMALL_FILE_BYTES).strip() + "\n").partition("\n")
    template = Template(f"{first.rstrip()}\n{rest}")
    if task and first.rstrip() != f"TASK: {task}":
        raise EvalkitError(f"{path} must start with the line `TASK: {task}`. Judges tell their tasks by it.")
    if absent := sorted(set(needs) - set(template.get_identifiers())):
        known = ", ".join(f"${name}" for name in (*needs, *may_use))
        raise EvalkitError(f"{path} lacks ${absent[0]}. Add it; the placeholders are {known}.")
    return template
