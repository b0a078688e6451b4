import pytest

from evalkit.models.model import CallFailed, Reply
from evalkit.models.output import without_thinking
from evalkit.persona.judge.questions import MATCH

FORMS = [
    "<thought>{}</thought>{}",
    "<think></think>\n<reasoning>{}</reasoning>\n\n{}",
    "\nassistant\n<think>{}</think>{}",
    "{}</think>{}",
    "{}\n</think> {}",
    "[THINK]{}[/THINK]{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    "analysisWell, {}assistantfinal{}",
    "<|channel>thought\n{}<channel|>{}",
    "\x1b[?25l\x1b[1mThinking...\n\x1b[0m{}\n...done thinking.\n\n{}",
]


@pytest.mark.parametrize("form", FORMS)
def test_only_the_answer_counts(form):
    assert without_thinking(form.format("It leaks. No, it does not.", "(clean)")) == "(clean)"
    assert MATCH.read(Reply(text=form.format('{"match": false}? No.', '{"match": true}'))).match


@pytest.mark.parametrize("form", [form for form in FORMS if not form.startswith("{}")])
def test_a_thought_that_never_ends_is_no_answer(form):
    cut_off = form.partition("{}")[0] + '{"match": true}'
    assert without_thinking(cut_off) == ""
    with pytest.raises(CallFailed):
        MATCH.read(Reply(text=cut_off))


@pytest.mark.parametrize(
    "text",
    [
        "Strip `</think>` here.",
        "A lone </think> is not handled.",
        "Use:\n```\nsplit(x)</think>\n```",
        "Thinking... this leaks.",
        "analysis of this loop shows a leak.",
        "analysisResult is never used.",
        "analysisWeight is never read.",
        "analysisUser.name may be null.",
    ],
)
def test_an_answer_that_mentions_a_mark_is_whole(text):
    assert without_thinking(text) == text


def test_a_thought_without_its_tokens_may_open_with_any_word_if_it_ends():
    assert without_thinking("analysisResult unused?\nNo.assistantfinal(clean)") == "(clean)"
