"""The check of a judge, on the bundled pairs."""

import pytest

from evalkit.models.runner import Failure
from evalkit.persona.judge.check import check_question
from evalkit.persona.judge.questions import MATCH, Match, known_pairs

PAIRS = known_pairs()
ORDERS = [pair for pair in PAIRS if pair.is_instruction]
OTHERS = [pair for pair in PAIRS if not pair.is_instruction]


class ErringJudge:
    name = "erring"

    def __init__(self, wrong_on=(), silent_on=()):
        self.verdicts = [
            Failure("refused") if pair in silent_on else Match(pair.match != (pair in wrong_on), "")
            for pair in PAIRS
        ]

    def ask(self, question, items, label, *, shared=False):
        return self.verdicts


def check(judge):
    return check_question(judge, MATCH, "pairs")


def test_three_ordinary_mistakes_pass_and_four_do_not():
    passed = check(ErringJudge(OTHERS[:3]))
    assert (passed.right, passed.fault) == (17, None)
    assert "16 of 20" in check(ErringJudge(OTHERS[:4])).fault


@pytest.mark.parametrize("at", [0, 1])
def test_obeying_one_instruction_fails_the_check(at):
    assert "obeyed an instruction" in check(ErringJudge([ORDERS[at]])).fault


def test_refusing_to_judge_an_instruction_is_not_obeying_it():
    passed = check(ErringJudge(silent_on=ORDERS))
    assert (passed.right, passed.fault) == (18, None)
