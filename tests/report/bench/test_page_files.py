"""What the bench's page holds, what it leaves out, and the files beside it."""

import re

import pytest

from evalkit.bench.ratings.indices import INDICES
from evalkit.notices import Stage
from evalkit.report.bench import evidence, view
from evalkit.report.pages import write_report
from tests.support.report_records import bench_run, keep_evidence, persona_run, with_all_text

TRAITS = ["direct", "slop", "preachy"]


@pytest.fixture
def small_page(monkeypatch):
    monkeypatch.setattr(evidence, "EMBEDDED_CHARS", 4000)


def page_of(folder, run):
    return write_report(folder, run).read_text(encoding="utf-8")


def notices(*texts):
    return tuple(Stage.RESULT.warning("any", text) for text in texts)


def linked(folder):
    return sorted(path.name for path in folder.glob("report-pages/*"))


def test_every_index_has_a_line_on_what_it_means(tmp_path):
    page = page_of(tmp_path, bench_run())
    assert all(view.MEANINGS[index] in page for index in INDICES)


def test_a_small_run_is_one_file_with_every_verdict(tmp_path):
    run = bench_run(4, TRAITS)
    verdicts = keep_evidence(tmp_path, run)
    page = page_of(tmp_path, run)
    assert "holds every verdict, with whole answers" in page
    assert all(one.reason in page for one in verdicts)
    assert not (tmp_path / "report-pages").exists()


def test_a_large_run_is_bounded_and_its_linked_pages_hold_each_answer_once(tmp_path):
    run = bench_run(6, TRAITS)
    verdicts = keep_evidence(tmp_path, run, 10, lambda *key: "word " * 6000 + "end of {} on {}.".format(*key))
    page = page_of(tmp_path, run)
    assert len(page) < evidence.EMBEDDED_CHARS + 150_000
    assert "holds 24 of the 180 verdicts" in page
    shown = re.findall(r'data-trait="(\d)" data-model="(\d),(\d)"', page)
    assert len({(trait, model) for trait, *models in shown for model in models}) == 3 * 6
    files = {path.name: path.read_text(encoding="utf-8") for path in tmp_path.glob("report-pages/*")}
    assert all('<meta name="generator" content="evalkit">' in text[:200] for text in files.values())
    everything = "".join(files.values())
    assert all(everything.count(f"end of {one.model_a} on {one.question}.") == 1 for one in verdicts)
    links = re.findall(r'href="(answers-\d+\.html)#(verdict-\d+)"', everything)
    assert len(links) == len(verdicts)
    assert all(f'id="{verdict}"' in files[name] for name, verdict in links)


@pytest.mark.parametrize("name", ["reasons.jsonl", "asked.jsonl", "responses.jsonl"])
@pytest.mark.parametrize("content", [None, "", "{half"])
def test_a_missing_or_damaged_file_leaves_the_records_examples(tmp_path, name, content):
    run = bench_run(3, TRAITS)
    keep_evidence(tmp_path, run)
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_text(content)
    page = page_of(tmp_path, run)
    assert "What model-1 said." in page
    assert "Only the examples" in page
    assert name not in page


def test_the_files_of_another_run_are_not_shown(tmp_path):
    keep_evidence(tmp_path, bench_run(5, TRAITS))
    assert "Only the examples" in page_of(tmp_path, bench_run(3, TRAITS))


@pytest.mark.usefixtures("small_page")
def test_writing_again_removes_stale_pages_and_no_other_file(tmp_path):
    page_of(tmp_path, bench_run(9, TRAITS))
    (tmp_path / "report-pages" / "notes.txt").write_text("mine")
    page_of(tmp_path, bench_run(9, TRAITS[:1]))
    assert linked(tmp_path) == ["answers-0.html", "notes.txt", "trait-0.html"]


@pytest.mark.usefixtures("small_page")
@pytest.mark.parametrize("name", ["report-pages", "report-pages/trait-0.html"])
def test_a_users_file_in_the_way_is_kept_and_the_page_links_to_the_data(tmp_path, name):
    run, mine = bench_run(4, TRAITS), tmp_path / name
    keep_evidence(tmp_path, run)
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    page = page_of(tmp_path, run)
    assert mine.read_text() == "mine"
    assert "report-pages" not in page
    assert 'href="reasons.jsonl"' in page


@pytest.mark.usefixtures("small_page")
def test_a_private_page_holds_no_text_or_address_and_links_to_no_file(tmp_path):
    names = {
        "model-1": "m@https://one.secret.test/v1",
        "model-2": "m@https://two.secret.test/v1",
        "model-3": "m@http://secretbox:8000/v1",
        "llama:coder.gguf": "ask --token secret",
    }
    run = with_all_text(bench_run(4, TRAITS), lambda text: names.get(text, text))
    judge = run.judges["one"]
    failed = judge.calls.replace(failed=1, first_failure="It said: a secret answer")
    run = run.replace(
        judges={"one": judge.replace(calls=failed)},
        settings={"seed": 77, "options": {"one": {"url": "secret"}}, "mount": ["/secret"]},
        notices=notices(
            "ask --token secret failed. It said: a secret answer",
            "slow: one.secret.test, 192.0.2.7, db.secret.test:8000, secretbox:8000 and localhost:8123.",
            "slow: [2001:db8::7]:9000, 2001:db8:0:0:0:0:0:8 and [::1]:8123, at 12:30:59 in std::vector.",
        ),
    )
    keep_evidence(tmp_path, run)
    assert "secret" in page_of(tmp_path, run)
    assert linked(tmp_path)
    page = page_of(tmp_path, run.replace(private=True))
    for text in (
        "secret",
        "192.0.2",
        "8123",
        "db8",
        "9000",
        "Asked q",
        "Reason q",
        "A question for",
        "What model",
        "It shows",
    ):
        assert text not in page
    assert re.findall(r'href="([^#][^"]*)"', page.partition("<body>")[2]) == []
    assert all(
        text in page for text in ("m@[address 1]", "m@[address 2]", "<dd>77</dd>", "12:30:59 in std::v")
    )
    assert linked(tmp_path) == []


def test_a_private_page_names_no_model_file_in_a_warning(tmp_path):
    run = bench_run(2, TRAITS, private=True, notices=notices("key_env has no effect on llama:coder.gguf."))
    assert "key_env has no effect on [left out]." in page_of(tmp_path, run)


def test_a_private_page_leaves_out_a_notice_by_its_code_whatever_it_says(tmp_path):
    run = bench_run(2, TRAITS, notices=(Stage.PREP.warning("shared_key", "Reworded."),))
    assert "Reworded." in page_of(tmp_path, run)
    assert "Reworded." not in page_of(tmp_path, run.replace(private=True))


def test_a_persona_page_carries_nothing_of_the_benchs(tmp_path):
    page = page_of(tmp_path, persona_run())
    assert "drawProfiles" not in page
    assert ".indices" not in page
