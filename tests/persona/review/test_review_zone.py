import json

import pytest

from evalkit.errors import EvalkitError, IntegrityError, UsageError
from evalkit.models.spec import parse_model
from evalkit.persona.records.jobs import ReviewFiles
from evalkit.persona.records.layout import context_of, decoys_of, review_files
from evalkit.store.digests import file_digest
from evalkit.store.receipt import receipt_of
from tests.support.cli import evalkit, evalkit_json
from tests.support.providers import Raw, provider
from tests.support.runs import Run, read_lines, write_lines

FRESH = "cat /proc/sys/kernel/random/uuid"  # another answer at every real call


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run", {7: ["first", "second", "third"]})


def texts(run):
    return [line["review"] for line in read_lines(run.reviews)]


def add_context(run, patches, ids=(0, 1, 2), decoy_ids=()):
    files = [{"path": path, "patch": patch} for path, patch in patches.items()]
    write_lines(context_of(run.hunks), [{"ids": list(ids), "decoy_ids": list(decoy_ids), "files": files}])


def test_a_call_sees_its_own_hunk_and_the_persona_without_its_front_matter(run, tmp_path):
    persona = tmp_path / "p.md"
    persona.write_text("---\nreviewer: alice\nsource_prs: [3]\n---\nMind the locks.\n")
    run.review("cat - /work/*", persona=persona)
    for id_, seen in enumerate(texts(run)):
        assert [f"code_7_{other}" in seen for other in range(3)] == [other == id_ for other in range(3)]
        assert f"The line under review: +code_7_{id_}()" in seen
        assert "Mind the locks." in seen
        assert "alice" not in seen


def test_the_receipt_holds_the_hashes_the_isolation_and_a_probe_for_each_call(run):
    run.review("wc -c")
    receipt = json.loads(receipt_of(run.reviews).read_text())
    assert receipt["blind_sha256"] == {"hunks": file_digest(run.hunks)}
    assert receipt["reviews_sha256"] == {"reviews": file_digest(run.reviews)}
    assert (receipt["isolation"], receipt["probes"], receipt["failed"]) == ("sandboxed", 3, 0)


@pytest.mark.parametrize(
    "line",
    [
        *(
            json.dumps({"id": 9, "path": "a", "diff_hunk": "+x", **change})
            for change in (
                {"body": "the answer"},
                {"Body": "the answer"},
                {"note": None},
                {"path": {"body": "the answer"}},
                {"id": "9"},
                {"id": 0},
                {"diff_hunk": "x" * (2**20 + 1)},
            )
        ),
        '{"id": 9, "path": "a"}',
        '{"id": 9, "path": "a", "diff_hunk": "+x"',
        "[" * 100_000,
    ],
    ids=lambda line: line[:60],
)
def test_a_contaminated_blind_line_stops_the_run_before_any_call(run, line):
    with run.hunks.open("a") as file:
        file.write(line + "\n")
    with provider(lambda seen: "text") as hosted, pytest.raises(IntegrityError):
        run.review(parse_model(hosted.spec("openai")))
    assert not hosted.seen
    assert not run.reviews.exists()


@pytest.mark.parametrize("side_file", [context_of, decoys_of])
def test_the_side_files_are_held_to_their_keys_too(run, side_file):
    fields = (
        {"ids": [0], "decoy_ids": [], "files": []} if side_file is context_of else read_lines(run.hunks)[0]
    )
    write_lines(side_file(run.hunks), [{**fields, "body": "the answer"}])
    with pytest.raises(IntegrityError, match='"body" is not allowed'):
        run.review("cat")


@pytest.mark.parametrize("fault", ["exit 70", "true", "echo '(reviewer error)'", "echo '<think>hm'"])
def test_a_failed_call_is_marked_and_alone_retried(run, fault):
    model = f"if grep -q code_7_1; then {fault}; else {FRESH}; fi"
    assert run.review(model).failed == 1
    before = texts(run)
    assert before[1] == "(reviewer error)"
    assert run.review(model).failed == 1
    assert texts(run) == before


def test_a_changed_persona_or_script_is_no_cache_hit(run, tmp_path):
    persona, script = tmp_path / "p.md", tmp_path / "model.sh"
    seen = []
    for persona_text, comment in [("One.", ""), ("One.", ""), ("Two.", ""), ("Two.", " # edited")]:
        persona.write_text(persona_text)
        script.write_text(FRESH + comment)
        run.review(f"sh {script}", persona=persona)
        seen.append(texts(run)[0])
    assert seen[0] == seen[1]
    assert len(set(seen)) == 3


def test_a_missing_program_stops_the_run_and_writes_no_reviews(run):
    with pytest.raises(EvalkitError, match="no-such-model"):
        run.review("no-such-model --fast")
    assert not run.reviews.exists()


def test_thinking_is_not_part_of_a_review(run):
    run.review("echo '<think>every concern there is</think> (clean)'")
    assert texts(run) == ["(clean)"] * 3


@pytest.mark.parametrize("target", ["truth", "hunks"])
def test_the_run_s_own_files_can_be_neither_named_nor_mounted(run, tmp_path, target):
    link = tmp_path / "innocent"
    link.symlink_to(getattr(run, target))
    with pytest.raises(IntegrityError):
        run.review(f"cat {link}")
    with pytest.raises(IntegrityError):
        run.review("cat", mounts=(link,))


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_the_output_may_not_be_an_input(run, tmp_path, link):
    before, other = run.hunks.read_bytes(), tmp_path / "other"
    getattr(other, link)(run.hunks)
    with pytest.raises(UsageError, match="would overwrite"):
        run.review("cat", pulls=(ReviewFiles(blind=run.hunks, reviews=other),))
    assert run.hunks.read_bytes() == before


@pytest.mark.slow
def test_the_output_may_not_be_the_truth(run):
    before = run.truth.read_bytes()
    evalkit("review", run.hunks, run.truth, "--review-cmd", "cat", expect=2)
    assert run.truth.read_bytes() == before


def test_context_goes_only_to_the_hunks_of_its_own_revision(run):
    add_context(run, {"other.py": "@@ -1 +1 @@\n+later_fix()"}, ids=[2])
    run.review("cat")
    assert ["later_fix" in text for text in texts(run)] == [False, False, True]
    assert [line["context"] for line in read_lines(run.reviews)] == ["none", "none", "whole"]


def test_context_over_budget_keeps_the_nearest_code_and_is_counted(run):
    long = "@@ -1 +1,400 @@\n" + "".join(f"+near_{line}\n" for line in range(400))
    add_context(run, {"a/far.py": "@@ -1 +1 @@\n+far_away()\n" * 20, "src/m0.py": long})
    run.review("cat", context_chars=1000)
    seen = texts(run)[0]
    assert "+near_1\n" in seen
    assert "near_399" not in seen
    assert "far_away" not in seen
    assert "are left out" in seen
    assert run.judge().reviews.context_trimmed == 3


def test_a_prompt_that_the_model_refuses_as_too_long_is_shortened_until_it_fits(run):
    add_context(run, {"src/m0.py": "@@ -1 +1,900 @@\n" + "+a_line_of_context\n" * 900})
    too_long = Raw(400, {"error": {"code": "context_length_exceeded", "message": "maximum context length"}})
    with provider(lambda seen: too_long if len(seen.prompt) > 6000 else "fits") as hosted:
        assert run.review(parse_model(hosted.spec("openai"))).failed == 0
    assert {(line["review"], line["context"]) for line in read_lines(run.reviews)} == {("fits", "trimmed")}


def test_a_hunk_too_long_for_the_model_keeps_its_commented_end(run):
    write_lines(
        run.hunks, [{"id": 0, "path": "a", "diff_hunk": "+start\n" + "+filler\n" * 9000 + "+the_end"}]
    )
    with provider(lambda seen: seen.prompt) as hosted:
        run.review(parse_model(hosted.spec("ollama")), context_tokens=1024)
    [line] = read_lines(run.reviews)
    assert line["hunk_trimmed"]
    assert "+the_end\n</hunk>" in line["review"]
    assert "+start" not in line["review"]
    assert len(line["review"]) <= 3 * 1024


def test_a_decoy_is_shown_exactly_as_a_real_hunk_is(run):
    write_lines(decoys_of(run.hunks), [{**read_lines(run.hunks)[1], "id": 0, "path": "src/zz.py"}])
    add_context(run, {"other.py": "@@ -1 +1 @@\n+around()"}, decoy_ids=[0])
    run.review("cat - /work/*; ls -A /work; env | sort", controls="basic")
    [decoy] = read_lines(review_files(run.reviews)["decoys"])
    assert decoy["review"].replace("src/zz.py", "src/m1.py") == texts(run)[1]


def test_decoys_are_mixed_in_and_calls_with_one_prefix_stand_together(tmp_path):
    run = Run(tmp_path, {7: ["comment"] * 12})
    write_lines(decoys_of(run.hunks), [{"id": n, "path": "d", "diff_hunk": f"+decoy_{n}"} for n in range(12)])
    (persona := tmp_path / "p.md").write_text("Mind the locks.")
    with provider(lambda seen: "text") as hosted:
        run.review(parse_model(hosted.spec("openai")), controls="full", persona=persona)
    assert ["Mind the locks" in seen.prompt for seen in hosted.seen] == [True] * 24 + [False] * 12
    assert 2 < sum("decoy_" in seen.prompt for seen in hosted.seen[:12]) < 10


def test_controls_that_are_turned_off_leave_no_stale_file(run):
    write_lines(decoys_of(run.hunks), read_lines(run.hunks))
    run.review("wc -c", controls="basic")
    assert review_files(run.reviews)["decoys"].exists()
    run.review("wc -c", controls="none")
    assert not review_files(run.reviews)["decoys"].exists()


def test_a_user_s_prompt_takes_the_bundled_one_s_place(run, tmp_path):
    (prompt := tmp_path / "prompt.md").write_text("For $5: $persona$context$hunk")
    run.review("cat", review_prompt=prompt)
    assert texts(run)[0] == "For $5: @@ -1 +1,2 @@\n+code_7_0()"
    prompt.write_text("$persona$context")
    with pytest.raises(EvalkitError, match=r"lacks \$hunk"):
        run.review("cat", review_prompt=prompt)


@pytest.mark.slow
def test_the_command_takes_the_old_variables_and_a_flag_beats_them(run):
    env = {"REVIEW_CMD": "echo from the variable"}
    assert evalkit_json("review", run.hunks, run.reviews, env=env)["isolation"] == "sandboxed"
    assert texts(run)[0] == "from the variable"
    flag = "--broker-cmd", "echo from the flag"
    assert evalkit_json("review", run.hunks, run.reviews, *flag, env=env)["isolation"] == "trusted"
    assert texts(run)[0] == "from the flag"


@pytest.mark.slow
def test_the_command_exits_75_with_the_model_s_own_words(run):
    done = evalkit(
        "review", run.hunks, run.reviews, "--review-cmd", "echo out of luck >&2; exit 70", expect=75
    )
    assert "out of luck" in done.stderr
