"""The bundled example, laid out as a user's own bench would be."""

from pathlib import Path

from evalkit.bench.questions import DATA
from evalkit.bundled import ROOT
from evalkit.store.files import read_text, write_text


def unpack_example(folder: Path) -> Path:
    """Return its BENCH.toml. A file that is already there may have been edited, so it stays."""
    for source in (*(DATA / "example").glob("*.*"), ROOT / "sandbox" / "bench_model.awk"):
        if not (folder / source.name).exists():
            write_text(folder / source.name, read_text(source))
    return folder / "BENCH.toml"
