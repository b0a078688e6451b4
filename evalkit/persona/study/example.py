"""The bundled example, laid out as a user's own study would be."""

from pathlib import Path

from evalkit.persona import example
from evalkit.store.files import read_text, write_text


def unpack_example(folder: Path) -> Path:
    """Return its STUDY.toml. A file that is already there may have been edited, so it stays."""
    sources = example.DATASET, example.persona("careful"), example.persona("tidy"), example.SCRIPT
    for name, source in {
        "STUDY.toml": Path(__file__).with_suffix(".toml"),
        **{one.name: one for one in sources},
    }.items():
        if not (folder / name).exists():
            write_text(folder / name, read_text(source))
    return folder / "STUDY.toml"
