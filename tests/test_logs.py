import subprocess
import sys

import pytest
import structlog

from evalkit.logs import log, warn

LINES = ["debug: started zone=prep pid=7", "100% of \\x1b[2J", "warning: slow"]


def write_one_of_each():
    log.debug("started", zone="prep", pid=7)
    log.info("100% of \x1b[2J")
    assert warn(iter(["slow"])) == ("slow",)


@pytest.mark.parametrize(("level", "lines"), [("quiet", []), ("normal", LINES[1:]), ("verbose", LINES)])
def test_the_level_chooses_the_lines(level, lines, capsys):
    with log.at(level):
        write_one_of_each()
    out, err = capsys.readouterr()
    assert (out, err.splitlines()) == ("", lines)


def test_the_host_program_s_structlog_is_neither_used_nor_configured(capsys):
    with structlog.testing.capture_logs() as hosts_events, log.at("verbose"):
        before = structlog.get_config()
        write_one_of_each()
        assert structlog.get_config() == before
    assert (hosts_events, capsys.readouterr().err.splitlines()) == ([], LINES)


def test_a_line_that_is_not_shown_does_not_load_structlog():
    code = """
import sys
from evalkit.logs import log
log.warning("a")
log.level = "normal"
log.debug("b")
assert "structlog" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
