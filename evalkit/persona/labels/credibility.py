"""Whether a labelled run is still credible.

Nobody labels the controls, so they stay the judge's. A judge that misses every match also puts them at zero.
Labels can therefore take a run's credibility away, and never give it.
"""

from collections.abc import Iterable, Iterator

from evalkit.notices import Notice, Stage
from evalkit.persona.judge.grading.figures import GradedPulls, is_useful_credible
from evalkit.persona.records.labels import CorrectedByLabels
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import NOT_CREDIBLE, USEFUL_NOT_CREDIBLE, Score, Summary
from evalkit.stats.proportions import ClusteredSample, clears

_NEEDS_A_JUDGE = (
    "by the judge's verdicts it was not clearly above the {0}, and labels do not cover the {0}. It takes a "
    "better reviewer, more {1}, or a better judge: add --judge-model MODEL."
)


def with_credibility(
    after: Summary,
    before: Summary,
    scores: Iterable[Score],
    graded: GradedPulls,
    corrected: CorrectedByLabels,
) -> Summary:
    """Return the summary with `credible` and `useful_credible`, and a warning if one is false."""
    after = after.replace(credible=_is_credible(after, before, scores, corrected.recall))
    if before.is_graded and before.useful_credible:
        after = after.replace(
            useful_credible=_is_useful_credible(after, before, graded, corrected.useful_rate)
        )
    elif before.is_graded or not after.is_graded:
        after = after.replace(useful_credible=before.useful_credible)
    return after.replace(notices=(*_warnings(after, before), *after.notices))


def _is_credible(
    after: Summary, before: Summary, scores: Iterable[Score], corrected: float | None
) -> bool | None:
    controls = before.controls
    recall = ClusteredSample.of(
        (bool(score.match), (score.repo, score.pr)) for score in scores if score.substantive
    )
    if controls.level == "none" or not recall:
        return None
    if not before.credible:
        return False
    rivals = [
        _control(rate, size, len(after.per_pr))
        for rate, size in (
            (controls.floor_recall, controls.floor_comments),
            (controls.chance_recall, controls.chance_pairs),
            (controls.transplant_recall, controls.transplant_pairs),
            (controls.twin_recall, controls.twins),
        )
        if size
    ]
    has_fallen = after.matched < before.matched or recall.mean < (before.recall or 0)
    if has_fallen and not (after.matched and all(clears(recall, rival) for rival in rivals)):
        return False
    return corrected is None or all(corrected > rival.mean for rival in rivals)


def _is_useful_credible(
    after: Summary, before: Summary, graded: GradedPulls, corrected: float | None
) -> bool:
    floor = _control(before.controls.floor_useful_rate, before.controls.floor_findings, len(graded))
    has_fallen = (after.useful or 0) < (before.useful or 0) or after.credible != before.credible
    if has_fallen and not is_useful_credible(graded, floor, earned_matches=bool(after.credible)):
        return False
    return corrected is None or corrected > floor.mean


def _control(rate: float | None, size: int, pulls: int) -> ClusteredSample:
    """Return outcomes that stand for a control's. A record keeps only their share and their number."""
    hits = round((rate or 0) * size)
    return ClusteredSample([at < hits for at in range(size)], [at % max(1, pulls) for at in range(size)])


def _warnings(after: Summary, before: Summary) -> Iterator[Notice]:
    nouns = nouns_of(after)
    if after.credible is False:
        if not after.matched:
            why = f"with the labels, the reviewer {nouns.found} none of the {nouns.truth.many}."
        elif before.credible:
            why = "with the labels, the recall is no longer clearly above every control."
        else:
            why = f"the recall has labels, but {_NEEDS_A_JUDGE.format('controls', nouns.pull.many)}"
        yield Stage.JUDGE.warning(NOT_CREDIBLE, f"Not credible: {why}")
    if after.is_graded and after.useful_credible is False and after.grades and after.grades.total:
        why = (
            "with the labels, it is no longer clearly above the floor."
            if before.useful_credible
            else _NEEDS_A_JUDGE.format("floor", nouns.pull.many)
        )
        yield Stage.JUDGE.warning(USEFUL_NOT_CREDIBLE, f"The useful rate is not credible: {why}")
