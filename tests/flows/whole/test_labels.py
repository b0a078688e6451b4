"""People's labels, from a run's items to its new result."""

import json
import shutil

import pytest

from evalkit import api
from evalkit.persona.compare.history import read_history
from evalkit.store.answer_files import recognised
from tests.support import bugs, whole
from tests.support.cli import evalkit, evalkit_json
from tests.support.labels import applied, items_of, right_label
from tests.support.machine import CHECKOUT
from tests.support.runs import read_lines, write_lines
from tests.support.whole import comment, graded, pull

pytestmark = pytest.mark.slow

FIGURES = {
    *("matched", "substantive", "recall", "recall_ci", "by_origin", "per_pr", "precision", "precision_ci"),
    *("f1", "grades", "useful_rate", "useful_rate_ci", "repeats", "noise_per_pr", "noise_upper"),
}
COMMENTS = [
    comment(1),
    comment(2, 22),
    comment(3, 70, "src/b.py"),
    comment(4, 21) | {"body": "Nice, thanks!"},
]
FINDINGS = [
    graded("wrong", 9, 19),  # a lenient judge stops here
    graded("nit", 1, 20),
    graded("bug", 1, 23) | {"body": "Again bug1 [bug]"},
    graded("bug", 5),
    graded("bug", 5, 5),
    graded("unsure", 6, 40),
]


def run(team, pulls=3, findings=FINDINGS, **flags):
    numbers = range(1, pulls + 1)
    filed = [finding | {"number": number} for number in numbers for finding in findings]
    made = (pull(number, COMMENTS, lines=80 + number) for number in numbers)
    return team.run(*made, findings=filed, **{"grade": None} | flags)


def codes(result):
    return {notice.code for notice in result.notices}


@pytest.fixture
def team(tmp_path):
    with whole.team(tmp_path, whole.graded_as_told) as made:
        yield made


@pytest.fixture
def lenient(tmp_path):
    with whole.team(tmp_path, lambda _: '{"substantive": true, "match": true, "grade": "bug"}') as made:
        yield made


def test_with_every_item_labelled_any_judge_gives_the_figures_of_a_sound_one(team, lenient, tmp_path):
    sound = run(team, outdir="sound")
    assert (sound.recall, sound.precision, sound.useful_rate, sound.noise_per_pr) == (1 / 3, 1 / 6, 2 / 6, 3)
    items = items_of(tmp_path / "sound")
    labels = list(map(right_label, items))
    same = applied(tmp_path / "sound", labels)
    assert (same.labels.agreement, same.model_dump(include=FIGURES)) == (1, sound.model_dump(include=FIGURES))

    with whole.team(tmp_path, lambda _: '{"substantive": false, "grade": "old"}') as dropping:
        run(dropping, outdir="dropping")
    run(lenient, outdir="lenient")
    run(team, outdir="overlap", judge_model="overlap")
    for name in ("lenient", "dropping", "overlap"):
        assert items_of(tmp_path / name) == items
        result = applied(tmp_path / name, labels)
        assert result.model_dump(include=FIGURES) == sound.model_dump(include=FIGURES), name
        assert (result.labels.used, result.labels.left, result.labels.rests_on_judge) == (len(labels), 0, ())
        assert (result.labels.corrected.recall, result.labels.corrected.noise_per_pr) == (1 / 3, 3)
        assert not codes(result) & {"no_recall", "overlap_judged"}
    pages = {
        (tmp_path / name / "label.html").read_text().replace(f"/{name} ", "") for name in ("sound", "lenient")
    }
    assert len(pages) == 1  # so it holds nothing of the judge's


def test_the_command_makes_no_call_and_new_labels_replace_the_old_ones(lenient, tmp_path):
    before, folder = run(lenient), tmp_path / "run"
    calls, listed = len(lenient.judge.seen), evalkit_json("label", folder)
    assert {item["question"] for item in listed["items"]} == {"match", "grade"}
    plain = [
        {key: value for key, value in right_label(item).items() if key != "substantive"}
        for item in listed["items"]
    ]
    file = write_lines(tmp_path / "mine.jsonl", [*plain, {"id": "match-0123456789abcdef", "match": True}])
    result = evalkit_json("judge", folder, "--labels", file)
    assert (result["matched"], result["substantive"], result["calls"]["made"]) == (3, 12, 0)
    assert (result["labels"]["used"], result["labels"]["unused"]) == (len(plain), 1)
    assert result["labels"]["rests_on_judge"] == ["triage"]
    assert sum(line["match"] for line in read_lines(folder / "scores/widgets-1.jsonl")) == 1
    assert "With your labels" in (folder / "report.html").read_text()

    agreeing = next(label for label in plain if label.get("grade") == "bug")
    again = applied(folder, [agreeing])
    assert (again.recall, again.precision, again.labels.used) == (before.recall, before.precision, 1)

    judge = "--judge-model", lenient.judge.spec("openai"), "--no-check-judge", "--controls", "none"
    assert "Labels: " in evalkit("judge", folder, "--labels", file, *judge).stdout
    without = evalkit_json("judge", folder, *judge)
    assert (without["labels"], without["recall"], "labels" in without["settings"]) == (
        None,
        before.recall,
        False,
    )
    assert len(lenient.judge.seen) == calls


def test_a_first_part_corrects_the_rest_and_a_hand_picked_set_does_not(lenient, tmp_path):
    before, folder = run(lenient, pulls=25), tmp_path / "run"
    items = [item for item in items_of(folder) if item["question"] != "triage"]
    labels = [
        {key: value for key, value in right_label(item).items() if key != "substantive"} for item in items
    ]
    whole_run = applied(folder, labels)
    part = applied(folder, labels[:150])
    for name in ("recall", "useful_rate", "noise_per_pr"):
        low, high = getattr(part.labels.corrected, f"{name}_ci")
        assert low < getattr(whole_run, name) < high, name
    assert part.labels.corrected.recall_ci[1] < part.recall < before.recall
    assert 0 < part.labels.agreement < 0.5

    picked = applied(folder, [label for label in labels if label.get("match") or label.get("grade") == "bug"])
    assert (picked.labels.corrected, "labels_not_random" in codes(picked)) == (None, True)
    few = applied(folder, labels[:5])
    assert (few.labels.corrected, "too_few_labels" in codes(few)) == (None, True)


def test_a_few_grades_on_an_ungraded_run_give_an_estimate_and_no_rate(team, tmp_path):
    run(team, pulls=10, judge_model="overlap")
    grades = [right_label(item) for item in items_of(tmp_path / "run") if item["question"] == "grade"]
    result = applied(tmp_path / "run", grades[:30])
    assert (result.useful_rate, result.noise_per_pr, result.exit_code) == (None, None, 0)
    assert (result.labels.corrected.findings, result.labels.corrected.recall) == (30, None)


def test_a_label_can_name_the_finding_that_another_repeats(team, tmp_path):
    run(team, pulls=1, findings=[graded("bug", 5), graded("bug", 6, 5)], judge_model="overlap")
    first, second = sorted(
        (item for item in items_of(tmp_path / "run") if item["question"] == "grade"),
        key=lambda item: item["finding"],
    )
    labels = [right_label(first), right_label(second) | {"repeats": first["id"]}]
    assert applied(tmp_path / "run", labels).useful == 1
    assert applied(tmp_path / "run", [labels[0] | {"grade": "wrong"}, labels[1]]).useful == 1
    assert applied(tmp_path / "run", [labels[0], right_label(second)]).useful == 2


def test_labels_confirm_bugs_that_overlap_cannot(team, tmp_path):
    changes = [bugs.change(number, evidence="blame") for number in (1, 2)]
    findings = graded("nit", 9, 1, "NOTES"), graded("bug", 1, 1, "NOTES")
    assert team.run(*changes, review_cmd=whole.prints(*findings), judge_model="overlap").recall is None
    items = items_of(tmp_path / "run")
    assert all("+fine_" in item["fix_patch"] for item in items if item["question"] == "match")
    result = applied(tmp_path / "run", map(right_label, items))
    assert (result.by_origin.bug.recall, result.precision, result.useful_rate) == (0.5, 0.25, 0.5)
    assert "blame_unconfirmed" not in codes(result)


def test_labels_stand_in_for_failed_calls_of_the_judge(tmp_path):
    def judge(seen):
        return "Hm." if "[nit]" in seen.prompt else whole.graded_as_told(seen)

    with whole.team(tmp_path, judge) as team:
        assert run(team, pulls=1).exit_code == 75
    result = applied(tmp_path / "run", map(right_label, items_of(tmp_path / "run")))
    assert (result.exit_code, result.recall, result.grades.ungraded) == (0, 1 / 3, 0)
    assert not codes(result) & {"unscored", "ungraded", "failed_calls"}


def test_compare_a_baseline_and_the_history_say_that_labels_were_applied(lenient, tmp_path):
    before = run(lenient)
    after = applied(tmp_path / "run", map(right_label, items_of(tmp_path / "run")))
    evalkit("baseline", "run", "--out", "labelled.json", cwd=tmp_path)
    for labelled in (after, tmp_path / "labelled.json"):
        compared = api.compare(before.run, labelled)
        assert (compared.changed, compared.a.labels, compared.b.labels) == (("labels",), 0, after.labels.used)
        assert any("B: Labels that replace" in warning for warning in compared.warnings)
    entries = {entry.run: entry.labels for entry in read_history().runs}
    assert (entries[before.run], entries[after.run]) == (None, after.labels.used)
    assert f"with {after.labels.used} labels" in " ".join(evalkit("history").stdout.split())


def test_hunks_are_labelled_with_real_names_and_labels_only_take_credibility_away(tmp_path):
    before, folder = api.persona_eval(example=True, outdir=tmp_path / "run"), tmp_path / "run"
    pairs = [item for item in items_of(folder) if item["question"] == "match"]
    assert {item["comment"] for item in pairs} <= {score.body for score in before.scores}
    everything = applied(folder, [{"id": item["id"], "match": True} for item in pairs])
    judged = sum(score.judged for score in before.scores)
    assert (everything.matched, everything.substantive) == (judged, before.substantive)
    assert (everything.labels.agreement, everything.credible) == (before.matched / judged, True)
    assert (everything.controls, everything.labels.rests_on_judge) == (
        before.controls,
        ("triage", "controls"),
    )
    one = applied(folder, [{"id": item["id"], "match": at == 0} for at, item in enumerate(pairs)])
    assert (one.credible, "not_credible" in codes(one)) == (False, True)

    evalkit("judge", folder, "--judge-cmd", """echo '{"substantive": true, "match": false}'""")
    doubted = applied(folder, [{"id": item["id"], "match": True} for item in pairs])
    assert (doubted.matched, doubted.credible) == (len(pairs), False)


def test_labels_of_other_reviews_change_nothing_and_no_sandbox_may_see_any(team, tmp_path):
    run(team, pulls=1, findings=[graded("bug", 1, 20)])
    listed = tmp_path / "listed.txt"
    listed.write_text(evalkit("label", tmp_path / "run", "--json").stdout)
    file = write_lines(tmp_path / "a.bin", map(right_label, json.loads(listed.read_text())["items"]))
    page = shutil.copy(tmp_path / "run/label.html", tmp_path / "b.bin")
    assert all(map(recognised, (listed, file, page)))
    with pytest.raises(api.EvalkitError, match="hold the truth") as refusal:
        team.run(review_cmd="echo []", mount=[file], outdir="mounting")
    assert refusal.value.exit_code == 70

    other = run(team, pulls=1, findings=[graded("bug", 2, 20)])
    assert "is for this run" in evalkit("judge", tmp_path / "run", "--labels", file, expect=1).stderr
    assert api.load_run(tmp_path / "run").run == other.run
    assert "is no page of" in evalkit("label", tmp_path / "run", "--out", file, expect=1).stderr


def test_a_released_run_can_be_labelled(tmp_path):
    folder = shutil.copytree(CHECKOUT / "tests/frozen/994453c/hunks", tmp_path / "run")
    pairs = [item for item in items_of(folder) if item["question"] == "match"]
    assert api.load_run(folder).matched
    assert applied(folder, [{"id": item["id"], "match": False} for item in pairs]).matched == 0
