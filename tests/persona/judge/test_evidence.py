import json
import shutil
from pathlib import Path

import pytest

from evalkit.errors import EvalkitError, IntegrityError, UsageError
from evalkit.persona.records.jobs import JudgeFiles, ReviewFiles
from evalkit.persona.records.layout import PersonaFolder, context_of
from evalkit.store.receipt import receipt_of
from tests.support.runs import SENTENCE, Run, read_lines, scripted_judge, write_lines


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run", {7: [SENTENCE, "nit"], 8: ["one", "two"]})


def refused(run, words):
    log = run.folder.root / "calls"
    with pytest.raises(IntegrityError, match=words):
        run.judge(scripted_judge(log=log))
    assert not log.exists()
    assert not run.scores.exists()


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_review_edited_after_its_receipt_is_refused_before_any_pr_is_judged(run):
    run.use_reviews("echo fine")
    edit(run.folder.reviews("api-8"), "fine", "better")
    refused(run, "not as its receipt recorded")


def test_our_reviews_without_their_receipt_are_refused(run):
    run.use_reviews("echo fine")
    receipt_of(run.reviews).unlink()
    refused(run, "has no receipt")


@pytest.mark.parametrize(("old", "new"), [('"sandboxed"', '"brokered"'), ("{", "[")])
def test_an_edited_receipt_is_refused(run, old, new):
    run.use_reviews("echo fine")
    edit(receipt_of(run.reviews), old, new)
    refused(run, "receipt.json")


def test_a_receipt_from_a_newer_release_says_so(run):
    run.use_reviews("echo fine")
    edit(receipt_of(run.reviews), '"version": 1', '"version": 2')
    with pytest.raises(EvalkitError, match="Upgrade evalkit"):
        run.judge()


@pytest.mark.parametrize("old_truth", [False, True])
def test_another_pr_s_reviews_are_refused_though_their_ids_agree(run, old_truth):
    run.use_reviews("echo fine")
    if old_truth:
        write_lines(run.truth, [{"id": 0, "body": "one"}, {"id": 1, "body": "two"}])
    other = run.folder.reviews("api-8")
    shutil.copy(other, run.reviews)
    shutil.copy(receipt_of(other), receipt_of(run.reviews))
    refused(run, "other code")


def test_ids_that_differ_from_the_truth_s_are_refused(run):
    run.use_reviews("echo fine")
    write_lines(run.truth, read_lines(run.truth)[:1])
    refused(run, "differ in their ids")


def test_a_comment_pasted_into_its_hunk_is_refused(run):
    edit(run.hunks, "code_7_0()", f"code_7_0() # {SENTENCE}")
    run.review("echo fine")
    refused(run, r"hunk of the comment on \S+ quotes")


def test_a_one_word_comment_in_its_hunk_is_no_leak(run):
    edit(run.hunks, "code_7_1()", "code_7_1() # nit")
    run.review("echo fine")
    assert run.judge().matched == 4


def test_a_comment_pasted_into_the_context_is_refused_even_if_it_is_then_removed(run):
    files = [{"path": "notes", "patch": f"+{SENTENCE}"}]
    write_lines(context_of(run.hunks), [{"ids": [0], "decoy_ids": [], "files": files}])
    run.review("echo fine")
    refused(run, r"context of the comment on \S+ quotes")
    context_of(run.hunks).unlink()
    refused(run, "changed or gone")


@pytest.mark.parametrize(
    ("text", "words"),
    [(f"You say: {SENTENCE}.", "persona quotes"), ("---\nsource_prs: [8]\n---\nBe kind.", "built from PR 8")],
)
def test_the_judge_checks_the_persona_as_it_was_frozen(run, tmp_path, text, words):
    (persona := tmp_path / "p.md").write_text(text)
    run.review("echo fine", persona=persona)
    persona.write_text("Innocent now.")
    refused(run, words)


def test_a_run_folder_can_be_moved(run, tmp_path):
    run.review("echo fine")
    run.folder = PersonaFolder(run.folder.root.rename(tmp_path / "elsewhere"))
    assert run.judge().isolation == "sandboxed"


def test_files_of_the_old_scripts_are_scored_as_unverified(tmp_path):
    run = Run(tmp_path, {7: ["a", "b", "c", "d"]})
    run.hunks.unlink()
    write_lines(run.truth, [{"id": id_, "body": "Close it."} for id_ in range(4)])
    reviews = ["Close the file.", "(clean)", "(reviewer error)", ""]
    write_lines(run.reviews, [{"id": id_, "review": text} for id_, text in enumerate(reviews)])
    summary = run.judge()
    assert (summary.matched, summary.substantive, summary.unscored) == (1, 4, 2)
    assert (summary.isolation, summary.per_pr[0].pr) == ("unverified", 7)


def test_the_scores_may_not_overwrite_an_input(run):
    run.use_reviews("echo fine")
    for target in (run.truth, run.reviews, receipt_of(run.reviews), run.hunks):
        with pytest.raises(UsageError, match="would overwrite"):
            run.judge(pulls=(JudgeFiles(reviews=run.reviews, truth=run.truth, scores=target),))


def test_truth_as_people_save_it_gives_the_clean_result(run):
    run.use_reviews("echo fine")
    truths = read_lines(run.truth)
    truths[1]["body"] = "one\u2028record\u0085still"
    lines = [json.dumps(truth, ensure_ascii=False) for truth in reversed(truths)]
    run.truth.write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    assert run.judge().matched == 4
    assert read_lines(run.scores)[1]["body"] == "one\u2028record\u0085still"


def old_files(root, reviews):
    run = Run(root, {7: ["Close it."] * len(reviews)})
    write_lines(run.reviews, [{"id": id_, "review": text} for id_, text in enumerate(reviews)])
    return run


def test_old_reviews_named_for_another_pr_are_refused(tmp_path):
    run = old_files(tmp_path, ["Close the file."])

    def judged_as(name):
        reviews = shutil.copy(run.reviews, tmp_path / name)
        return run.judge(pulls=(JudgeFiles(reviews=reviews, truth=run.truth, scores=run.scores),))

    assert judged_as("try-2.jsonl").matched == 1
    with pytest.raises(IntegrityError, match="other code"):
        judged_as("api-8.review.jsonl")


def test_an_old_call_that_failed_after_printing_something_is_unscored(tmp_path):
    summary = old_files(tmp_path, ["Loading the model\n(reviewer error)"]).judge()
    assert (summary.matched, summary.unscored) == (0, 1)


def test_the_scores_may_not_overwrite_what_lies_beside_the_inputs(tmp_path):
    run = old_files(tmp_path, ["Close the file."])
    (prompt := tmp_path / "match.md").write_text("TASK: match\n$comment $review")
    for target in (run.hunks, context_of(run.hunks), prompt, tmp_path / "judge.calls.db"):
        with pytest.raises(UsageError, match="would overwrite"):
            run.judge(
                judge_prompts=tmp_path,
                pulls=(JudgeFiles(reviews=run.reviews, truth=run.truth, scores=target),),
            )


def test_source_prs_are_checked_against_a_truth_without_a_number_or_said_not_to_be(tmp_path):
    run = Run(tmp_path, {7: ["a"]})
    (persona := tmp_path / "p.md").write_text("---\nsource_prs: [7]\n---\nBe kind.")
    truth = write_lines(tmp_path / "truth.jsonl", [{"id": 0, "body": "Close it."}])
    pulls = (JudgeFiles(reviews=run.reviews, truth=truth, scores=run.scores),)
    run.review("echo fine", persona=persona)
    with pytest.raises(IntegrityError, match="built from PR 7"):
        run.judge(pulls=pulls)
    unnamed = ReviewFiles(blind=run.hunks.rename(tmp_path / "hunks.jsonl"), reviews=run.reviews)
    run.review("echo fine", persona=persona, pulls=(unnamed,))
    assert any("overlap unchecked" in note for note in run.judge(pulls=pulls).notes)


def test_a_folder_in_place_of_an_input_is_named_as_one(run):
    here = Path()  # what an unset shell variable gives
    with pytest.raises(EvalkitError, match="Is a directory"):
        run.review("echo fine", pulls=(ReviewFiles(blind=here, reviews=run.reviews),))
    with pytest.raises(EvalkitError, match="Is a directory"):
        run.judge(pulls=(JudgeFiles(reviews=here, truth=run.truth, scores=run.scores),))
