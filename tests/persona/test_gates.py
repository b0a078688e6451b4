"""The gates of a run, over made-up summaries."""

import pytest

from evalkit.errors import GateError, IncompleteError, UsageError
from evalkit.notices import Stage
from evalkit.persona.gates import require_checkable, shortfall
from evalkit.persona.records.grades import GradeCounts
from evalkit.persona.records.results import NOT_CREDIBLE, Controls
from evalkit.persona.settings import GATES, PersonaSettings
from tests.support.report_records import persona_run

# Each figure that has a gate is one half.
SUMMARY = persona_run(["matched", "missed"] * 4).summary.replace(
    credible=True,
    precision=0.5,
    findings=6,
    findings_matched=3,
    controls=Controls(level="basic", false_alarm_rate=0.5, decoys=16),
)
EASIEST = {"min_recall": 0, "min_precision": 0, "max_false_alarms": 1}
every_gate = pytest.mark.parametrize("gate", [gate for gate in GATES if gate != "max_noise"])


def error_of(gates, **changes):
    return shortfall(SUMMARY.replace(**changes), PersonaSettings(**gates))


@pytest.mark.parametrize(
    ("gates", "words"),
    [
        ({}, None),
        (EASIEST, None),
        ({"min_recall": 0.499}, None),
        ({"min_recall": 0.5}, None),
        ({"min_recall": 0.501}, "recall is 0.500 (4 of 8), below --min-recall 0.501."),
        ({"min_precision": 0.499}, None),
        ({"min_precision": 0.5}, None),
        ({"min_precision": 0.501}, "precision is 0.500 (3 of 6), below --min-precision 0.501."),
        ({"max_false_alarms": 0.501}, None),
        ({"max_false_alarms": 0.5}, None),
        ({"max_false_alarms": 0.499}, "0.500 of 16 decoys, above --max-false-alarms 0.499."),
        ({"max_false_alarms": 0}, "above --max-false-alarms 0."),
        ({"min_recall": 1, "min_precision": 1}, "below --min-recall 1."),
        ({"min_recall": 0.5, "min_precision": 1}, "below --min-precision 1."),
        ({"min_recall": 0.5, "max_false_alarms": 0.1}, "above --max-false-alarms 0.1."),
    ],
)
def test_a_figure_passes_at_its_threshold_and_fails_beyond_it(gates, words):
    error = error_of(gates)
    assert error is None if words is None else isinstance(error, GateError) and words in str(error)


def test_a_figure_of_zero_is_a_figure():
    silent = Controls(level="basic", false_alarm_rate=0)
    assert error_of(EASIEST | {"max_false_alarms": 0}, recall=0, precision=0, controls=silent) is None


@pytest.mark.parametrize(
    ("gate", "changes", "words"),
    [
        ("min_recall", {"recall": None}, "there is no recall"),
        ("min_precision", {"precision": None}, "there is no precision"),
        ("max_false_alarms", {"controls": Controls(level="basic")}, "there is no rate"),
    ],
)
def test_a_missing_figure_fails_its_own_gate_and_no_other(gate, changes, words):
    error = error_of({gate: EASIEST[gate]}, **changes)
    assert isinstance(error, GateError)
    assert words in str(error)
    assert error_of(EASIEST | {gate: None}, **changes) is None


@every_gate
def test_a_run_that_is_not_credible_passes_no_gate_and_is_told_why(gate):
    notices = Stage.JUDGE.warning("other", "Another matter."), Stage.JUDGE.warning(NOT_CREDIBLE, "Too low.")
    error = error_of({gate: EASIEST[gate]}, credible=False, notices=notices)
    assert isinstance(error, GateError)
    assert str(error) == f"--{gate.replace('_', '-')} cannot be met. Too low."


@pytest.mark.parametrize(("gates", "credible"), [({}, False), (EASIEST, None)])
def test_credibility_counts_only_under_a_gate_and_where_it_was_measured(gates, credible):
    assert error_of(gates, credible=credible) is None


@pytest.mark.parametrize("gates", [{}, EASIEST, {"min_recall": 1}])
@pytest.mark.parametrize("credible", [True, False])
def test_failed_calls_make_a_run_incomplete_whatever_its_gates(gates, credible):
    error = error_of(gates, credible=credible, failed_calls=2, first_error="judge: it timed out")
    assert isinstance(error, IncompleteError)
    assert "it timed out" in str(error)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"task": "pr", "max_false_alarms": 0}, "the whole-PR task has none"),
        ({"task": "hunk", "min_precision": 0}, "needs --task pr"),
        ({"task": "hunk", "max_false_alarms": 0, "controls": "none"}, "--controls none"),
    ],
)
def test_a_gate_on_a_figure_that_the_run_will_not_have_is_refused(settings, words):
    with pytest.raises(UsageError, match=words):
        require_checkable(PersonaSettings(**settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "pr", "min_recall": 1, "min_precision": 1, "controls": "none"},
        {"task": "hunk", "min_recall": 1, "max_false_alarms": 0},
        {"task": "hunk", "min_recall": 1, "controls": "none"},
    ],
)
def test_a_gate_on_a_figure_that_the_run_will_have_is_accepted(settings):
    require_checkable(PersonaSettings(**settings))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, None),
        ({"credible": False}, None),
        ({"useful_credible": None}, None),
        ({"noise_upper": 2.01}, "above --max-noise 2"),
        ({"useful_credible": False}, "not credible"),
        ({"grades": GradeCounts(), "useful_credible": None}, "had no finding"),
    ],
)
def test_the_gate_on_noise_goes_by_its_upper_bound_and_by_the_useful_rate_s_credibility(changes, words):
    graded = {"grades": GradeCounts(bug=3), "useful_credible": True, "noise_per_pr": 1, "noise_upper": 2}
    error = error_of({"max_noise": 2}, **graded | changes)
    assert words in str(error) if words else error is None
