"""The sentence that opens a run's result: which of its figures can be trusted."""

from evalkit.notices import Notice, with_code
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import NOT_CREDIBLE, USEFUL_NOT_CREDIBLE, Summary
from evalkit.report.persona import grade_wording
from evalkit.report.render import figures

# By whether the recall is credible, and whether the useful rate is.
_ON_BOTH: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "Credible: the recall and the useful rate are clearly above their controls.",
    (True, False): "The recall is credible, but the useful rate is not.",
    (False, True): "The useful rate is credible, but the recall is not.",
    (False, False): "Not credible: neither the recall nor the useful rate is clearly above its controls.",
}
_ON_USEFUL_RATE = {
    True: "Credible: the useful rate is clearly above the floor’s.",
    False: "The useful rate is not credible.",
    None: "Cannot tell whether this useful rate is credible: the run has no floor.",
}


def verdict(summary: Summary) -> str:
    """Return the verdict on a run."""
    if summary.failed_calls or summary.unscored:
        has_figure = summary.unscored < summary.substantive or grade_wording.is_useful_shown(summary)
        calls = figures.counted(summary.failed_calls or summary.unscored, "call")
        return f"{'Incomplete' if has_figure else 'No result'}: {calls} failed."
    if grade_wording.has_useful_rate(summary):
        if not summary.substantive:
            return _ON_USEFUL_RATE[summary.useful_credible]
        unknown = "Cannot tell whether these figures are credible: the run has no floor."
        return _ON_BOTH.get((summary.credible, summary.useful_credible), unknown)
    if grade_wording.failed_check(summary):
        if not summary.substantive:
            return f"No result: {grade_wording.FAILED_CHECK}, and there is no recall."
        return f"{_on_recall(summary)} The findings are not graded."
    if summary.is_graded and not summary.substantive:
        return "No result: the reviewer had no finding, and there is no recall."
    return _on_recall(summary)


def leading_notice(summary: Summary) -> Notice | None:
    """Return the warning that says all that the verdict does, and why. A terminal opens with it instead."""
    if summary.failed_calls or summary.unscored or grade_wording.failed_check(summary):
        return None
    if not summary.substantive:
        return with_code(summary.notices, USEFUL_NOT_CREDIBLE)
    return None if grade_wording.has_useful_rate(summary) else with_code(summary.notices, NOT_CREDIBLE)


def _on_recall(summary: Summary) -> str:
    nouns = nouns_of(summary)
    if not summary.substantive:
        return f"No result: no {nouns.truth.one} is {nouns.confirmed}."
    if summary.credible is False:
        return "Not credible: the recall is not clearly above every control."
    if not summary.matched:
        return f"The reviewer {nouns.found} none of the {nouns.truth.many}."
    if summary.credible is None:
        return "Cannot tell whether this recall is credible: the run has no floor."
    return "Credible: the recall is clearly above every control."
