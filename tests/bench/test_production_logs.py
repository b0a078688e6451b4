import pytest

from evalkit.bench.run.saved import SavedAnswer

CALL = {"role": "assistant", "content": "Let me look.", "tool_calls": [{"id": "1"}]}
USE = [{"type": "text", "text": "Let me look."}, {"type": "tool_use", "id": "1"}]
RESULT = [{"type": "tool_result", "content": "12 degrees"}]


def user(content):
    return {"role": "user", "content": content}


def model(content):
    return {"role": "assistant", "content": content}


def turns_of(line):
    read = SavedAnswer.model_validate(line)
    assert SavedAnswer.model_validate_json(read.model_dump_json()) == read
    return list(read.conversation) or [(read.question, read.response)]


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "system", "content": "Be kind."}, model("Hello!"), user("Q"), model("A")],
        [user("Q"), CALL, {"role": "tool", "content": "12 degrees"}, model("A")],
        [user("Q"), CALL | {"content": None}, {"role": "function", "content": "12"}, model("A")],
        [user("Q"), model(USE), user(RESULT), model([{"type": "text", "text": "A"}])],
        [user("Q"), model([{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "A"}])],
        [user("Q"), model(""), model("A"), user("Thanks")],
        [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}],
    ],
)
def test_the_turn_that_answers_the_question_is_the_answer(messages):
    assert turns_of({"messages": messages}) == turns_of({"conversations": messages}) == [("Q", "A")]


@pytest.mark.parametrize(
    ("line", "turns"),
    [
        ({"instruction": "Do.", "input": "This", "output": "A"}, [("Do.\n\nThis", "A")]),
        ({"instruction": "Do.", "input": "", "output": "A"}, [("Do.", "A")]),
        ({"instruction": "Do.", "context": "This", "response": "A"}, [("Do.\n\nThis", "A")]),
        ({"input": "Q", "output": "A"}, [("Q", "A")]),
        ({"messages": [user("Hi"), user("Q"), model("A"), model("B")]}, [("Hi\n\nQ", "A\n\nB")]),
        ({"messages": [user("Q"), CALL]}, [("Q", None)]),
        ({"messages": [user("Q"), model("A"), user("No"), model("B")]}, [("Q", "A"), ("No", "B")]),
        ({"messages": [user("Q"), model("A"), user("No")], "completion": "B"}, [("Q", "A"), ("No", "B")]),
        ({"messages": [user("Q"), model("A"), user("Thanks")], "response": "A"}, [("Q", "A")]),
    ],
)
def test_no_part_of_a_question_or_a_conversation_is_dropped(line, turns):
    assert turns_of(line) == turns
