"""The gate of a comparison, over made-up comparisons."""

import pytest

from evalkit.errors import GateError, IncompleteError, UsageError
from evalkit.persona.compare.comparison import PrecisionChange, compare, verdict_of
from evalkit.persona.compare.gate import ComparisonGate
from tests.support.report_records import persona_run

RUN = persona_run(["matched", "missed"] * 4, credible=True)
EVEN = compare(RUN, RUN)
STRICT, TOLERANT = ComparisonGate(fail_if_worse=True), ComparisonGate(fail_if_worse=True, tolerance=0.05)
GAIN, DROP, UNSURE = (0.1, 0.3), (-0.04, -0.01), (-0.2, 0.2)


def change(interval):
    return {"verdict": verdict_of(interval, RUN, RUN)[0], "difference": 0.0, "difference_ci": interval}


def on_recall(interval):
    return EVEN.replace(**change(interval))


def on_precision(interval, **changes):
    return on_recall(GAIN).replace(precision=PrecisionChange(**change(interval) | {"unscored": 0} | changes))


def with_credible(comparison, credible):
    return comparison.replace(b=comparison.b.replace(credible=credible))


@pytest.mark.parametrize(("measured", "named"), [(on_recall, ""), (on_precision, " in precision")])
@pytest.mark.parametrize(
    ("gate", "interval", "words"),
    [
        (ComparisonGate(), DROP, None),
        (ComparisonGate(tolerance=0), DROP, None),
        (STRICT, GAIN, None),
        (STRICT, UNSURE, None),
        (STRICT, (-0.2, 0), None),
        (STRICT, None, None),
        (STRICT, DROP, "new is worse than old{}."),
        (TOLERANT, DROP, None),
        (TOLERANT, (-0.05, 0.1), None),
        (TOLERANT, (-0.051, 0.1), "more than 5 points{} from old to new is not ruled out: it may be 5.1."),
        (TOLERANT, None, "{} from old to new is not ruled out: one PR gives no interval"),
        (ComparisonGate(True, 0), (0, 0.1), None),
        (ComparisonGate(True, 0), UNSURE, "more than 0 points{} from"),
    ],
)
def test_a_shown_drop_fails_and_under_a_tolerance_so_does_one_that_is_not_ruled_out(
    measured, named, gate, interval, words
):
    error = gate.shortfall(measured(interval), ("old", "new"))
    if words is None:
        assert error is None
    else:
        assert isinstance(error, GateError)
        assert words.format(named) in str(error)


def test_a_drop_in_recall_is_named_before_one_in_precision():
    assert "comments that it lost" in str(STRICT.shortfall(on_precision(DROP).replace(**change(DROP))))


def test_without_findings_recall_alone_decides():
    assert TOLERANT.shortfall(on_precision(None, difference=None)) is None


@pytest.mark.parametrize("gate", [ComparisonGate(), STRICT, TOLERANT])
@pytest.mark.parametrize(
    ("comparison", "words"),
    [(on_recall(DROP).replace(unscored=2), "2 comments"), (on_precision(DROP, unscored=3), "3 findings")],
)
def test_anything_unscored_makes_a_comparison_incomplete_whatever_the_gate(gate, comparison, words):
    error = gate.shortfall(comparison)
    assert isinstance(error, IncompleteError)
    assert words in str(error)


@pytest.mark.parametrize("gate", [STRICT, TOLERANT])
@pytest.mark.parametrize(
    ("comparison", "words"),
    [
        (on_recall(GAIN).replace(substantive=0), "no comment is substantive"),
        (with_credible(on_recall(GAIN), False), "B is not credible"),
    ],
)
def test_no_figure_or_one_that_is_not_credible_fails_only_under_the_gate(gate, comparison, words):
    error = gate.shortfall(comparison)
    assert isinstance(error, GateError)
    assert words in str(error)
    assert ComparisonGate().shortfall(comparison) is None


@pytest.mark.parametrize(
    ("gate", "credible", "codes"),
    [
        (ComparisonGate(), None, []),
        (ComparisonGate(tolerance=0), True, ["no_effect"]),
        (STRICT, True, []),
        (STRICT, None, ["gate_on_trust"]),
        (TOLERANT, None, ["gate_on_trust"]),
    ],
)
def test_the_gate_warns_of_a_tolerance_without_effect_and_of_a_run_without_controls(gate, credible, codes):
    comparison = with_credible(on_recall(GAIN), credible).replace(notices=())
    assert [notice.code for notice in gate.applied(comparison).notices] == codes
    assert gate.shortfall(comparison) is None


@pytest.mark.parametrize("tolerance", [-0.01, 1.01, 5, float("nan"), "0.05"])
def test_a_tolerance_that_is_no_share_is_refused(tolerance):
    with pytest.raises(UsageError, match="a share from 0 to 1"):
        ComparisonGate(True, tolerance)
