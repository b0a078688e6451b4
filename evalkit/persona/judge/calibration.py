"""Measure a judge on labelled pairs, and allow for its errors in a recall."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import model_validator

from evalkit.errors import EvalkitError
from evalkit.models.runner import Failure
from evalkit.notices import announce
from evalkit.persona.judge.kinds import open_judges
from evalkit.persona.judge.questions import MATCH, JudgeInput
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.lines import Span
from evalkit.persona.records.results import Corrected, Score
from evalkit.stats.agreement import corrected_share, kappa
from evalkit.stats.proportions import Interval, bounded_share_interval, share, share_interval
from evalkit.store.records import Record, Version1, read_jsonl


class LabelledPair(Record):
    """A line of a labels file. `match` is null until someone labels it."""

    version: Version1 = 1
    code: str = ""
    span: Span = 1
    real_comment: str
    candidate: str
    match: bool | None

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, line: object) -> object:
        """A spreadsheet's export has headings such as `Real comment`, and null or "" for an empty cell."""
        if not isinstance(line, dict):
            return line
        fields = {"_".join(key.lower().split()): value for key, value in line.items()}
        if len(fields) < len(line):
            raise ValueError("two keys differ only in case or spacing")
        if isinstance(label := fields.get("match"), str):
            fields["match"] = label.strip() or None
        return fields | {"code": fields.get("code") or "", "span": fields.get("span") or 1}


def calibrate(labels: Path, job: JudgeJob) -> Calibration:
    lines = read_jsonl(labels, LabelledPair)
    pairs = [pair for pair in lines if pair.match is not None]
    if not pairs:
        raise EvalkitError(f'{labels} has no labelled pair. Set "match" to true or false on each line.')
    with open_judges(job) as judge:
        asked = [(JudgeInput(pair.code, pair.real_comment, pair.span), pair.candidate) for pair in pairs]
        verdicts = judge.ask(MATCH, asked, "Calibrating")
    announce(judge.notices)
    errors = [verdict.reason for verdict in verdicts if isinstance(verdict, Failure)]
    judged = [
        (pair, said.match)
        for pair, said in zip(pairs, verdicts, strict=True)
        if not isinstance(said, Failure)
    ]

    def right(*labelled: bool) -> tuple[float | None, Interval | None]:
        chosen = [(pair, said) for pair, said in judged if pair.match in labelled]
        agrees = [pair.match == said for pair, said in chosen]
        return share(sum(agrees), len(agrees)), share_interval(agrees, [_unit(pair) for pair, _ in chosen])

    truths = [bool(pair.match) for pair, _ in judged]
    figures = {
        "agreement": right(True, False),
        "kappa": kappa(truths, [said for _, said in judged], [_unit(pair) for pair, _ in judged]),
        "sensitivity": right(True),
        "specificity": right(False),
    }
    return Calibration.model_validate(
        {
            "judge": judge.name,
            "fingerprint": judge.recall_fingerprint,
            "questions": {MATCH.name: judge.fingerprint(MATCH)},
            "pairs": len(judged),
            "matching": sum(truths),
            "unlabelled": len(lines) - len(pairs),
            "unscored": len(errors),
            "first_error": errors[0] if errors else None,
            **{name: estimate for name, (estimate, _) in figures.items()},
            **{f"{name}_ci": interval for name, (_, interval) in figures.items()},
        }
    )


def _unit(pair: LabelledPair) -> tuple[str, str]:
    """An editor may have changed the spaces in one copy of a comment."""
    return " ".join(pair.code.split()), " ".join(pair.real_comment.split())


def correct(calibration: Calibration, scores: Sequence[Score]) -> Corrected | None:
    """None where there is no recall to correct, or the judge is not shown to be better than a coin."""
    counted = [score for score in scores if score.substantive]
    if not (counted and all(score.parsed for score in counted)):
        return None
    if not (calibration.sensitivity and calibration.sensitivity_ci):
        return None
    if not (calibration.specificity and calibration.specificity_ci):
        return None
    if calibration.sensitivity + calibration.specificity <= 1:
        return None
    recall, interval = corrected_share(
        sum(score.match is True for score in counted) / len(counted),
        bounded_share_interval(
            [score.match for score in counted], [(score.repo, score.pr) for score in counted]
        ),
        sum(score.judged for score in counted) / len(counted),
        (calibration.sensitivity, calibration.sensitivity_ci),
        (calibration.specificity, calibration.specificity_ci),
    )
    return Corrected(
        recall=recall,
        recall_ci=interval,
        sensitivity=calibration.sensitivity,
        specificity=calibration.specificity,
        pairs=calibration.pairs,
    )


def pairs_to_label(scores: Sequence[Score], review_chars: int) -> list[LabelledPair]:
    """The pairs that the judge compared, as it saw them. Its verdicts are left out, so as not to sway."""
    return [
        LabelledPair(
            code=one.diff_hunk or "",
            span=one.span,
            real_comment=one.body,
            candidate=one.review[:review_chars],
            match=None,
        )
        for one in scores
        if one.judged
    ]
