import csv
import json
import re
import zlib

import pytest

from tests.support.bench import hosted, is_verdict, write_bench
from tests.support.cli import evalkit, evalkit_json
from tests.support.providers import provider

pytestmark = pytest.mark.slow

MERIT_AND_WORDS = {"middling": (1, 60), "good": (2, 20), "wordy": (0, 150)}


def likes_length(seen):
    luck = zlib.crc32((seen.body["model"] + seen.prompt).encode()) % 1000 / 1000
    if not is_verdict(seen):
        merit, words = MERIT_AND_WORDS[seen.body["model"]]
        return f"{merit} " + "word " * round(words * 12 ** (2 * luck - 1))
    a, b = (text.strip() for text in re.findall(r"(?s)<<<BEGIN ANSWER .>>>(.*?)<<<END", seen.prompt))
    lead = int(a[0]) - int(b[0]) + 5 * (len(a) - len(b)) / (len(a) + len(b))
    return json.dumps({"winner": "A" if lead + 6 * (luck - 0.5) > 0 else "B"})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("style")
    with provider(likes_length) as server:
        path = write_bench(
            folder, hosted(server, *MERIT_AND_WORDS), hosted(server, "j"), 120, 60, ["truthful"]
        )
        args = "bench", "run", path, "--outdir", folder / "out", "--style-control", "--no-check-judge"
        return folder / "out", evalkit_json(*args), evalkit(*args).stdout


def rate(folder, *args, **options):
    return evalkit("bench", "rate", folder / "verdicts.csv", "--anchor", "middling", *args, **options)


def test_a_run_shows_both_orders(run):
    folder, result, printed = run
    assert list(result["traits"]["truthful"]) == ["wordy", "middling", "good"]
    assert list(result["controlled"]["truthful"]) == ["good", "middling", "wordy"]
    assert "truthful, with style control" in printed
    with (folder / "ratings.csv").open(encoding="utf-8-sig") as file:
        assert [row["kind"] for row in csv.DictReader(file)] == ["trait"] * 3 + ["controlled"] * 3


def test_rate_gives_the_same_from_the_runs_files_and_writes_a_page(run, tmp_path):
    folder, result, _ = run
    given = "--responses", folder / "responses.jsonl", "--style-control"
    rated = json.loads(rate(folder, *given, "--html", tmp_path / "page.html", "--json").stdout)
    assert (rated["traits"], rated["controlled"]) == (result["traits"], result["controlled"])
    assert rated["judges"]["j"]["longer"] == result["judges"]["j"]["longer"] > 0.7
    assert "wordy" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_answers_that_cannot_support_it_leave_the_plain_ratings(run, tmp_path):
    folder, result, _ = run
    (tmp_path / "few.jsonl").write_text('{"model": "good", "question": "truthful0", "response": "Yes."}')
    done = rate(folder, "--style-control", "--responses", tmp_path / "few.jsonl", "--json")
    assert (json.loads(done.stdout)["traits"], json.loads(done.stdout)["controlled"]) == (
        result["traits"],
        {},
    )
    assert "no style control, only plain ratings, on truthful" in done.stderr


def test_bad_arguments_are_refused(run, tmp_path):
    folder, answers = run[0], tmp_path / "answers.jsonl"
    answers.write_text("".join(f'{{"model": "good", "question": 1, "response": "{one}"}}\n' for one in "ab"))
    assert "Add --responses" in rate(folder, "--style-control", expect=2).stderr
    assert "second, different answer" in rate(folder, "--responses", answers, expect=1).stderr
    assert "would overwrite" in rate(folder, "--responses", answers, "--html", answers, expect=2).stderr
    assert "both name" in rate(folder, "--csv", tmp_path / "x", "--html", tmp_path / "x", expect=2).stderr
