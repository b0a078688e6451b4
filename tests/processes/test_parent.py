import os

import pytest

from evalkit.errors import EvalkitError, IntegrityError
from evalkit.logs import log
from evalkit.models.usage import CallCounts
from evalkit.processes.parent import started

MODULE = """
import os, signal
from evalkit.errors import IntegrityError
from evalkit.models.usage import CallCounts

def double(job: CallCounts) -> CallCounts:
    print("noise")
    return CallCounts(made=2 * job.made)

def refuse(job: CallCounts) -> CallCounts:
    raise IntegrityError("two\\nlines")

def crash(job: CallCounts) -> CallCounts:
    raise RuntimeError("the cause")

def lose_signals(job: CallCounts) -> CallCounts:
    signal.signal(signal.SIGTERM, lambda *_: None)
    return job
"""


@pytest.fixture
def process(tmp_path):
    (tmp_path / "far_side.py").write_text(MODULE)
    with log.at("quiet"), started("far", "far_side", os.environ | {"PYTHONPATH": str(tmp_path)}) as made:
        yield made


@pytest.mark.timeout(60)
def test_results_and_errors_cross_whole_and_it_ends_though_a_signal_is_lost(process):
    with pytest.raises(IntegrityError, match="two\nlines"):
        process.ask("refuse", CallCounts(), CallCounts)
    assert process.ask("double", CallCounts(made=4), CallCounts) == CallCounts(made=8)
    process.ask("lose_signals", CallCounts(), CallCounts)


def test_a_crash_is_an_error_with_its_cause(process):
    with pytest.raises(EvalkitError, match=r"(?s)the far process crashed.*the cause"):
        process.ask("crash", CallCounts(), CallCounts)
