"""Other people's text in the terminal's tables."""

from pathlib import Path

import pytest

from evalkit.checkup.audit import print_audit
from evalkit.checkup.doctor import Checkup, Diagnosis, print_checkup
from evalkit.checkup.sandbox import Audit, AuditCheck
from evalkit.persona.compare.comparison import compare
from evalkit.report.persona.comparison import print_comparison
from evalkit.report.persona.summary import print_run
from tests.support.graded_records import NOISY, graded_run
from tests.support.report_records import persona_run, score

TEXT = "[bold]<script>\x1b[2J"


def comparison():
    before, after = (persona_run([score(0, status, body=TEXT)]) for status in ("missed", "matched"))
    print_comparison(compare(before, after), ("before", "after"))


def graded():
    print_run(graded_run(persona=TEXT), Path("run"))


def graded_comparison():
    print_comparison(compare(graded_run(), graded_run(NOISY, run="2", persona=TEXT)), ("before", "after"))


def audit():
    checks = [AuditCheck(name="a", tries=tries, held=True, control=tries == TEXT) for tries in (TEXT, "b")]
    print_audit(Audit(sandbox="bwrap", isolated=True, checks=checks))


def checkup():
    findings = [Diagnosis(name="a", ok=False, detail=detail, remedy=TEXT) for detail in (TEXT, "b")]
    print_checkup(Checkup(sandbox=None, findings=findings))


@pytest.mark.parametrize("show", [comparison, graded, graded_comparison, audit, checkup])
def test_markup_and_escapes_are_shown_as_text_and_no_line_is_padded(show, capsys):
    show()
    shown = capsys.readouterr().out
    assert "[bold]<script>\\x1b[2J" in shown
    assert "\x1b" not in shown
    assert " \n" not in shown
