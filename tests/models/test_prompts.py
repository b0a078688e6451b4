import pytest

from evalkit.models.prompts import read_template

CLEAN = "TASK: match\n\nJudge $review.\n"


@pytest.mark.parametrize(
    "saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"\n{CLEAN}\n", CLEAN.replace("match", "match ")]
)
def test_a_prompt_as_people_save_it_starts_with_its_exact_task_line(tmp_path, saved):
    (path := tmp_path / "match.md").write_bytes(saved.encode())
    assert read_template(path, needs=("review",), task="match").template == CLEAN
