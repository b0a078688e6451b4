"""All that a failed call printed, kept as a file in the run's folder."""

from pathlib import Path

from evalkit import limits
from evalkit.models.command.line import masked
from evalkit.models.model import Output
from evalkit.store.answer_files import FAILED_OUTPUT_TITLE
from evalkit.store.files import write_text

_MARGIN = 4096  # bytes that are masked with each kept part, so that no cut runs through a key


def failed_outputs_of(cache: Path) -> Path:
    """Return the folder for the output of failed calls. It lies beside the cache of the finished ones."""
    return cache.with_name(f"{cache.name.partition('.')[0]}.failed")


def keep_output(path: Path, cause: Exception, output: Output) -> None:
    """Write a failed call's output to `path`, and add to the message of `cause` where it is.

    `report/sharing.py` takes that sentence out.
    """
    streams = {"stdout": output.stdout, "stderr": output.stderr}
    sections = (f"--- {name} ---\n{_shown(stream, output.command)}\n" for name, stream in streams.items())
    write_text(path, "\n".join([f"{FAILED_OUTPUT_TITLE}\n{cause}\n", *sections]))
    cause.args = (f"{cause}\nIts whole output is in {path}",)


def _shown(stream: bytes, command: str) -> str:
    """Return a stream as text without keys. Past the limit, its middle is left out."""

    def text(part: bytes) -> str:
        return masked(part.decode(errors="replace"), command)

    if len(stream) <= limits.FAILED_OUTPUT_BYTES:
        return text(stream)
    half = limits.FAILED_OUTPUT_BYTES // 2
    start, end = text(stream[: half + _MARGIN])[:-_MARGIN], text(stream[-half - _MARGIN :])[_MARGIN:]
    return f"{start}\n[… about {len(stream) - 2 * half:,} bytes are left out …]\n{end}"
