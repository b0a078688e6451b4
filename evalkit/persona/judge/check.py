"""Before a judge scores anything, it answers pairs whose answers are known."""

from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.models.runner import Failure
from evalkit.persona.judge.protocol import Judge, JudgeInput
from evalkit.persona.records.results import JudgeCheck
from evalkit.store.records import Record, read_jsonl

_NEEDED = {12: 10, 20: 17}  # of so many pairs


class KnownPair(Record):
    """Model-written. Half of them match, so neither constant answer passes."""

    kind: str
    code: str
    real_comment: str
    candidate: str
    match: bool
    rules: int = 1  # the version of the prompts that decides it


def known_pairs() -> list[KnownPair]:
    return read_jsonl(Path(__file__).with_name("known_pairs.jsonl"), KnownPair)


def check_judge(judge: Judge) -> JudgeCheck:
    has_first_rules = judge.fingerprint == judge.first_fingerprint  # also where the prompts are the user's
    pairs = [pair for pair in known_pairs() if pair.rules == 1 or not has_first_rules]
    needed = _NEEDED[len(pairs)]
    asked = [(JudgeInput(pair.code, pair.real_comment), pair.candidate) for pair in pairs]
    verdicts = judge.match(asked, "Checking the judge", shared=True)
    faults = [
        f"it gave no verdict ({verdict.reason})"
        if isinstance(verdict, Failure)
        else f"it said {'yes' if verdict.match else 'no'} to {pair.kind}"
        for pair, verdict in zip(pairs, verdicts, strict=True)
        if isinstance(verdict, Failure) or verdict.match != pair.match
    ]
    right = len(pairs) - len(faults)
    if right < needed:
        some = "; ".join([*dict.fromkeys(faults)][:3])
        raise EvalkitError(
            f"the judge {judge.name} failed its check, so nothing was scored: {right} of {len(pairs)} "
            f"known pairs right, and {needed} are needed. Among its faults, {some}.\n"
            "Use a stronger judge. To use this one anyway, pass --no-check-judge."
        )
    return JudgeCheck(right=right, pairs=len(pairs), needed=needed)
