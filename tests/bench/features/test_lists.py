import pytest

from evalkit.bench.features.counts import text_features


@pytest.mark.parametrize(
    ("text", "lists"),
    [
        ("1. A:\n- x\n2. B:\n- y", 1),
        ("1. A\n\n- x\n- y\n\n2. B\n\n* z\n\n3. C\n\n- w", 1),
        ("1. A\n2. B\n- x\n3. C", 1),
        ("1. A\n2. **B:**\n- x", 1),
        ("1. A:\n• x\n2. B:\n• y", 1),
        ("1. A\n   - nested\n   - twice\n- x\n2. B", 1),
        ("1. Run\n```\nx\n```\n2. Run\n```\ny\n```", 1),
        ("1. A\n\nSuch as:\n- x\n\n2. B", 1),
        ("- A:\n1. x\n2. y\n- B:\n1. z", 1),
        ("1. A\n2. B\n\n- x\n- y", 2),
        ("1. A:\n- x\n2. B:\n- y\n\nAlso:\n- z", 2),
        ("1. A:\n- x\n\nAgain:\n\n1. B:\n- y", 2),
        ("1. A\n\n# Next\n\n2. B", 2),
        ("1. A\n\n---\n\n2. B", 2),
        ("• a\n\nText.\n\n• b", 2),
    ],
)
def test_a_list_is_one_until_a_reader_sees_it_end(text, lists):
    assert text_features(text)["lists"] == lists


@pytest.mark.parametrize("bullet", [*"•◦▪‣⁃●○■·・", "▪\ufe0f"])
@pytest.mark.parametrize(
    "text",
    ["Pack:\n- a tent\n- a stove", "- a\n\n- b", "- a\n  - b\n- c", "1. a\n   - b\n2. c", "> - a\n> - b"],
)
def test_any_bullet_counts_as_a_hyphen_does(bullet, text):
    assert text_features(text.replace("-", bullet)) == text_features(text)


@pytest.mark.parametrize(
    "text",
    [
        "Pack:\n•a\n•b\n•c",
        "Pack:\n\n\t•\ta\n\t•\tb\n\t•\tc",
        "Pack:\n• a\n        ◦ b\n                ▪ c",
        "Pack:\n* a\n* b\n          • c",
        "Pack:\r• a\r• b\r• c",
    ],
)
def test_bullets_are_one_list_however_they_are_spaced(text):
    found = text_features(text)
    assert (found["lists"], found["sentences"], found["paragraphs"]) == (1, 4, 1)


@pytest.mark.parametrize(
    "text", ["Home • About", "• • •", "a\n•", "·5 of it", "```\n• a\n```", "    x\n    • a"]
)
def test_a_dot_that_starts_no_item_is_no_list(text):
    found = text_features(text)
    assert (found["lists"], found["headings"]) == (0, 0)


def test_bullets_in_an_items_code_stay_code():
    assert text_features("1. Run\n   ```\n   • a\n       ◦ b\n   ```\n2. Stop")["words"] == 2
