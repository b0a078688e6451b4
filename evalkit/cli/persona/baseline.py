"""`evalkit baseline`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.terminal import visible


def command(
    run: output.Run,
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="The baseline's file. An earlier baseline is replaced.")
    ] = Path("baseline.json"),
    verbose: output.Verbose = False,
) -> None:
    """Write a small file to commit, which `compare` takes in place of the run.

    It holds no comment, review, persona, code or command line.

    \b
    Example:
      evalkit baseline eval-run --out baseline.json
    """
    from evalkit.flows.stored import write_baseline

    written = write_baseline(run, out)
    print(
        visible(f"Wrote {out}, from run {written.run}. In CI: evalkit compare {out} eval-run --fail-if-worse")
    )
