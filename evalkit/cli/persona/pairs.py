"""`evalkit pairs`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from evalkit.cli import output
from evalkit.errors import EvalkitError


def command(
    run: output.Run,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="A new file to write, in place of stdout.")
    ] = None,
    verbose: output.Verbose = False,
) -> None:
    """Export the pairs that a run's judge compared, for you to label.

    Set "match" to true or false on each line, then pass the file to `evalkit calibrate`.

    \b
    Example:
      evalkit pairs eval-run --out labels.jsonl
    """
    from evalkit.logs import log
    from evalkit.persona.judge.calibration import pairs_to_label
    from evalkit.persona.upgrade import read_run
    from evalkit.store.history import find_run
    from evalkit.store.records import write_jsonl
    from evalkit.terminal import inert

    record = read_run(find_run(run))
    pairs = pairs_to_label(record.scores, record.summary.reviews.read_characters)
    if not pairs:
        raise EvalkitError(
            f"the judge of {run} compared no pair: every review was clean or failed. Use another run."
        )
    if out is None:
        print(*(inert(pair.model_dump_json(ensure_ascii=True)) for pair in pairs), sep="\n")
        return
    if out.exists():
        raise EvalkitError(f"{out} exists, and may hold your labels. Name a new file.")
    write_jsonl(out, pairs)
    log.info(f'Wrote {len(pairs)} pairs. Set "match" on each, then run: evalkit calibrate {out}')
