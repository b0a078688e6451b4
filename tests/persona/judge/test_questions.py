"""Each question has its own fingerprint, and its own rule for a panel's vote."""

import ast
import inspect
from dataclasses import replace
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError
from evalkit.models.dry_run import CountingModel, ReadOnlyCache
from evalkit.models.model import Identity
from evalkit.models.runner import Failure, Runner
from evalkit.persona.judge import questions
from evalkit.persona.judge.model_judge import ModelJudge
from evalkit.persona.judge.overlap import Overlap
from evalkit.persona.judge.panel import Panel
from evalkit.persona.judge.questions import MATCH, QUESTIONS, TRIAGE, Match, Triage
from evalkit.persona.judge.zone import why_calibration_is_unused
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.settings import JudgeSettings
from evalkit.persona.tasks import HUNKS, WHOLE_PULLS
from evalkit.store.cache import SharedCache
from tests.support.runs import judge_job

TEMPLATES = Path(questions.__file__).with_name("templates")
UNKNOWN = replace(MATCH, name="severity")
every_question = pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.name)


def model_judge(model="one", **settings):
    identity, cache = Identity(name="judge", fingerprint=model, isolation="brokered"), ReadOnlyCache(None)
    runner = Runner(CountingModel(identity, None), cache)
    return ModelJudge(JudgeSettings(**settings), runner, SharedCache(None, cache, None))


def with_edited_prompt(question, folder, added="Be strict."):
    name = f"{question.name}.md"
    (folder / name).write_text((TEMPLATES / name).read_text() + added)
    return model_judge(judge_prompts=folder)


def changed(judge):
    """Return the questions whose fingerprints are not those of the usual judge."""
    return [
        question
        for question in QUESTIONS
        if judge.fingerprint(question) != model_judge().fingerprint(question)
    ]


def fixed_texts(function):
    """Yield each string in the code of a function and of those that it calls in its module."""
    [definition] = ast.parse(inspect.getsource(function)).body
    body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Name):
            named = function.__globals__.get(node.id)
            if isinstance(named, str):
                yield named
            elif inspect.isfunction(named) and named.__module__ == function.__module__:
                yield from fixed_texts(named)


@every_question
def test_a_fingerprint_changes_with_its_own_template_and_not_with_another_s(question, tmp_path):
    assert changed(with_edited_prompt(question, tmp_path, added="")) == []
    assert changed(with_edited_prompt(question, tmp_path)) == [question]


@every_question
def test_the_samples_bring_out_every_fixed_text_that_can_be_filled_in(question):
    rendered = "".join(text for sample in question.samples for text in question.fill(sample, 4000).values())
    written = set(fixed_texts(question.fill)) - {*question.needs, *question.may_use}
    assert "(The code is not available.)" in written
    assert {text for text in written if text.lower() not in rendered.lower()} == set()


@every_question
def test_a_fingerprint_changes_with_any_text_of_any_sample_and_with_the_schema(question):
    def reworded(sample, name):
        def fill(item, review_chars):
            texts = dict(question.fill(item, review_chars))
            return texts | {name: texts[name] + "!"} if item is sample else texts

        return replace(question, fill=fill)

    names = *question.needs, *question.may_use
    variants = [question, replace(question, schema=lambda _: {})]
    variants += [reworded(sample, name) for sample in question.samples for name in names]
    assert len(set(map(model_judge().fingerprint, variants))) == len(variants)


def test_every_fingerprint_changes_with_the_model():
    assert changed(model_judge("another")) == list(QUESTIONS)


def test_the_fingerprint_of_matching_changes_with_how_much_of_a_review_is_read():
    assert MATCH in changed(model_judge(review_chars=500))
    assert Overlap(500).fingerprint(MATCH) != Overlap(4000).fingerprint(MATCH)


def test_a_judge_has_no_fingerprint_for_a_question_that_it_does_not_know():
    for judge in (Overlap(4000), model_judge(), Panel({"model": model_judge(), "overlap": Overlap(4000)})):
        assert judge.fingerprint(UNKNOWN) is None
        assert len({judge.fingerprint(TRIAGE), judge.fingerprint(MATCH), None}) == 3


def test_a_panel_s_fingerprint_follows_its_judges_but_not_their_order():
    def fingerprint(*models):
        return Panel({model: model_judge(model) for model in models}).fingerprint(MATCH)

    assert fingerprint("a", "b") == fingerprint("b", "a") != fingerprint("a", "c")


def calibration_of(judge, **changes):
    measured = {MATCH.name: judge.fingerprint(MATCH)}
    fields = {"judge": judge.name, "fingerprint": judge.recall_fingerprint, "questions": measured}
    return Calibration.model_construct(**fields | changes)


def unused_because(calibration, judge, task=HUNKS):
    notice = why_calibration_is_unused(judge_job("overlap"), calibration, judge, task)
    return notice and (notice.level, notice.code)


def test_a_calibration_survives_a_change_of_the_triage_prompt_but_not_of_the_match_prompt(tmp_path):
    calibration = calibration_of(model_judge())
    assert unused_because(calibration, with_edited_prompt(TRIAGE, tmp_path)) is None
    with pytest.raises(EvalkitError, match="measures another judge"):
        unused_because(calibration, with_edited_prompt(MATCH, tmp_path))


def test_a_calibration_without_questions_is_used_while_it_fits_and_then_draws_a_warning():
    judge = model_judge()
    assert unused_because(calibration_of(judge, questions={}), judge) is None
    outdated = calibration_of(judge, questions={}, fingerprint="earlier")
    assert unused_because(outdated, judge) == ("warning", "calibrate_again")
    with pytest.raises(EvalkitError, match="measures another judge"):
        unused_because(outdated.replace(judge="another"), judge)


def test_a_calibration_corrects_no_recall_of_findings():
    judge = model_judge()
    assert unused_because(calibration_of(judge), judge, WHOLE_PULLS) == (
        "note",
        "calibration_not_for_findings",
    )


class FixedJudge:
    is_built_in, recall_fingerprint = True, ""

    def __init__(self, verdict):
        self._verdict = verdict

    def ask(self, question, items, label, *, shared=False):
        return [self._verdict for _ in items]


def voted(question, verdicts):
    panel = Panel({name: FixedJudge(verdict) for name, verdict in zip("abcd", verdicts, strict=False)})
    [verdict] = panel.ask(question, question.samples[:1], "")
    return verdict


@pytest.mark.parametrize(
    ("votes", "match"), [("yy", True), ("yn", False), ("nyy", True), ("ynn", False), ("yynn", False)]
)
def test_a_match_takes_more_than_half_of_the_votes_and_has_the_reason_of_a_judge_that_agrees(votes, match):
    verdict = voted(MATCH, [Match(vote == "y", f"I say {vote}.") for vote in votes])
    assert (verdict.match, list(verdict.votes.values())) == (match, [vote == "y" for vote in votes])
    assert verdict.reason == f"{votes.count('y')} of {len(votes)} judges saw a match. I say {'ny'[match]}."


COUNTS, HIDDEN = Triage(True, True, "counts", "tests"), Triage(True, False, "hidden", "design")
PRAISE = Triage(False, True, "praise")


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([PRAISE, COUNTS], COUNTS),
        ([COUNTS, PRAISE, PRAISE], PRAISE),
        ([COUNTS, HIDDEN], COUNTS),
        ([COUNTS, HIDDEN, HIDDEN], HIDDEN),
        ([PRAISE, HIDDEN], HIDDEN),
    ],
)
def test_a_tie_in_triage_goes_against_the_reviewer(verdicts, expected):
    assert voted(TRIAGE, verdicts) == expected


def test_a_panel_votes_by_the_rule_of_whatever_question_it_is_asked():
    assert voted(replace(UNKNOWN, vote=lambda verdicts: max(verdicts.values())), [1, 3, 2]) == 3


def test_one_failed_vote_leaves_a_panel_without_a_verdict():
    yes = Match(True, "")
    assert voted(MATCH, [yes, Failure("it timed out"), yes]) == Failure("b: it timed out")
