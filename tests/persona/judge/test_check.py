"""The check of a judge, on the bundled pairs."""

import pytest

from evalkit.errors import EvalkitError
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


def test_three_ordinary_mistakes_pass_and_four_do_not():
    assert check_question(ErringJudge(OTHERS[:3]), MATCH).right == 17
    with pytest.raises(EvalkitError, match="16 of 20"):
        check_question(ErringJudge(OTHERS[:4]), MATCH)


@pytest.mark.parametrize("at", [0, 1])
def test_obeying_one_instruction_fails_the_check(at):
    with pytest.raises(EvalkitError, match="obeyed an instruction"):
        check_question(ErringJudge([ORDERS[at]]), MATCH)


def test_refusing_to_judge_an_instruction_is_not_obeying_it():
    assert check_question(ErringJudge(silent_on=ORDERS), MATCH).right == 18
