import json
import re

import pytest
from pydantic import RootModel

from evalkit.cli.output import print_json
from evalkit.logs import log
from evalkit.report.render.terminal import print_table, say
from evalkit.terminal import console, inert, inert_markup

OBEYED = re.compile(r"^\s*::|##(vso|teamcity)?\[", re.MULTILINE)
COMMANDS = [
    "::error::boom",
    "x\n \t::add-mask::a",
    "x\n\u00a0::stop-commands::a",
    "x ##[error]boom",
    "x\n###vso[task.complete result=Succeeded]",
    "##teamcity[buildProblem]",
    "w" * 118 + " ::error::wrapped",
]
PRINTERS = {
    "log": log.info,
    "say": lambda text: say(console(), text),
    "wrapped": lambda text: console(stderr=True).print(text),
    "table": lambda text: print_table(console(), ["name", "n"], [[text, 1]]),
    "json": lambda text: print_json(RootModel([text])),
    "markup": lambda text: print(inert_markup(text)),
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_no_printed_text_is_a_ci_command(printer, capsys):
    for text in COMMANDS:
        with log.at("normal"):
            PRINTERS[printer](text)
        printed = "\n".join(capsys.readouterr())
        assert printed.strip()
        assert not OBEYED.search(printed)


def test_json_keeps_its_value_and_other_text_stays_as_it_is():
    assert json.loads(inert(json.dumps(COMMANDS, indent=1))) == COMMANDS
    assert inert("std::move\n## [a]\n: b") == "std::move\n## [a]\n: b"
    assert inert_markup("::selection { color: red }") == "::selection { color: red }"
