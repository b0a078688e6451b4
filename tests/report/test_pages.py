"""The pages, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from evalkit.bench.ratings.indices import Rating
from evalkit.notices import Stage
from evalkit.persona.compare.comparison import compare
from evalkit.persona.records.results import Controls, Corrected
from evalkit.report.render.settings import PROMISES
from tests.support.browser import visiting
from tests.support.bug_records import BUGS, bug_run
from tests.support.graded_records import GOOD, NOISY, graded_bug_run, graded_run
from tests.support.pages import write_page
from tests.support.report_records import (
    MIXED,
    bench_run,
    history_of,
    persona_run,
    score,
    style_control,
    whole_run,
    with_all_text,
)

pytestmark = pytest.mark.browser

BETTER = ("missed", "matched", "matched", "uncatchable", "matched", "not substantive", "matched", "missed")
RECORDS = {
    "persona": lambda: persona_run(decoys=True),
    "comparison": lambda: compare(persona_run(), persona_run(BETTER, run="run-2")),
    "whole PRs": whole_run,
    "whole comparison": lambda: compare(whole_run(), whole_run()),
    "bugs and comments": lambda: bug_run(comments=True),
    "bugs in hunks": lambda: bug_run(task="hunk"),
    "comparison of bugs": lambda: compare(bug_run(), bug_run(("missed", *BUGS[1:]))),
    "history": lambda: history_of(persona_run(), persona_run(BETTER, run="run-2")),
    "graded": lambda: graded_run(distant=True),
    "graded bugs": graded_bug_run,
    "graded comparison": lambda: compare(graded_run(GOOD), graded_run(NOISY, run="run-2")),
    "graded history": lambda: history_of(graded_run(GOOD), graded_run(NOISY, run="run-2")),
    "bench": lambda: bench_run(3, ["creative", "open_ended", "slop"]),
    "wide bench": lambda: bench_run(11, ["direct", "slop"]),
    "controlled bench": lambda: (run := bench_run(3, ["direct", "slop"])).replace(style=style_control(run)),
}
every_page = pytest.mark.parametrize("kind", RECORDS)
PHONE = {"width": 360, "height": 740}

RAN = "window.ran=1"
BREAK_OUTS = (
    f'<script>{RAN}</script>" onfocus="{RAN}" data-planted="" x=\'\' data-planted=\'\'>'
    f"</script></style></title></option></select></text></svg></pre>--><img data-planted src=x onerror={RAN}>"
    f"<svg data-planted onload={RAN}>`<b data-planted>`"
)


def in_view(page):
    """The numbers of the comments that can be seen."""
    return [
        int(re.search(r"body-(\d+)", text)[1]) for text in page.locator(".entry:visible").all_inner_texts()
    ]


@every_page
def test_text_stays_text_even_without_the_content_security_policy(show, kind):
    page = show(with_all_text(RECORDS[kind](), lambda text: text + BREAK_OUTS), bypass_csp=True)
    assert page.evaluate("window.ran") is None
    assert page.locator("[data-planted], [onfocus], img").count() == 0
    assert page.locator("script").count() == 1
    assert BREAK_OUTS in page.locator("main").text_content()


@pytest.mark.parametrize(("bypassed", "ran"), [(True, 1), (False, None)])
def test_the_policy_alone_would_stop_a_script_that_got_in(browser, tmp_path, bypassed, ran):
    path = write_page(persona_run(), tmp_path)
    path.write_bytes(path.read_bytes().replace(b"<main>", b"<main>" + BREAK_OUTS.encode()))
    with visiting(browser, path, bypass_csp=bypassed) as visit:
        assert visit.page.evaluate("window.ran") == ran
        assert bool(visit.requests or visit.console)


@every_page
def test_a_page_fits_a_phone_whatever_the_names(show, kind):
    page = show(with_all_text(RECORDS[kind](), lambda text: text + "w" * 80), viewport=PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


@every_page
def test_a_page_names_its_generator_at_the_start(tmp_path, kind):
    start = write_page(RECORDS[kind](), tmp_path).read_bytes()[:200]
    assert b'<meta name="generator" content="evalkit">' in start


def test_dark_follows_the_system_but_print_is_light(show):
    page = show(persona_run(), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 26)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_misses_come_first_and_each_filter_shows_its_own(show):
    page = show(persona_run())
    assert in_view(page) == [1, 2, 7, 4, 0, 6, 3, 5]
    for status in set(MIXED):
        page.get_by_role("radio", name=status).check()
        assert in_view(page) == [number for number, its in enumerate(MIXED) if its == status]


def test_search_pr_and_status_combine(show):
    page = show(persona_run())
    search = page.get_by_role("searchbox")
    for words, found in (("REVIEW-6", [6]), ("file_1 reason-7", [7]), ("real comment", []), ("(.*", [])):
        search.fill(words)
        assert in_view(page) == found
    expect(page.get_by_role("status")).to_have_text("0 of 8 comments")
    search.fill("file_1")
    search.press("Enter")
    page.get_by_label("Pull request").select_option("101")
    assert in_view(page) == [7, 4]
    page.get_by_role("radio", name="Missed").check()
    assert in_view(page) == [7]


def test_a_pr_or_a_file_leads_to_its_comments(show):
    page = show(persona_run())
    page.get_by_role("link", name="src/file_1.py").click()
    assert in_view(page) == [1, 7]
    page.get_by_role("link", name="#100", exact=True).click()
    assert in_view(page) == [1, 2, 0, 3]


def test_the_keyboard_alone_filters_and_unfolds(show):
    page = show(persona_run())
    page.get_by_role("link", name="#101", exact=True).focus()
    for key in ("Tab", "ArrowRight", "Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("body-2")
    assert in_view(page) == [2]
    assert "step_0" not in page.locator(".entry:visible").inner_text()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "step_0" in page.locator(".entry:visible").inner_text()


def test_a_long_list_comes_in_pages_but_is_searched_and_printed_whole(show):
    page = show(persona_run(["missed"] * 60))
    assert in_view(page) == list(range(25))
    page.get_by_role("button", name="Show more (35 left)").click()
    assert in_view(page) == list(range(50))
    expect(page.locator(".entry").nth(25)).to_be_focused()
    page.emulate_media(media="print")
    assert page.locator(".entry:visible").count() == 60
    page.emulate_media(media="screen")
    page.get_by_role("searchbox").fill("body-59")
    assert in_view(page) == [59]
    expect(page.get_by_role("button")).to_be_hidden()


def test_without_javascript_every_comment_shows_and_no_dead_control(show):
    page = show(persona_run(["missed"] * 30), java_script_enabled=False)
    assert page.locator(".entry:visible").count() == 30
    assert page.locator("input:visible, select:visible, button:visible").count() == 0


def test_the_commented_line_is_in_view_beside_comment_review_and_reason(show):
    page = show(persona_run(["missed"]))
    expect(page.locator("mark")).to_have_text("+leave(fd)")
    expect(page.locator("mark")).to_be_visible()
    boxes = [page.get_by_text(text).bounding_box() for text in ("body-0.", "review-0.", "reason-0.")]
    assert len({round(box["y"]) for box in boxes}) == 1
    assert boxes[0]["x"] < boxes[1]["x"] < boxes[2]["x"]


def test_a_long_review_is_folded_whole_and_says_where_the_judge_stopped(show):
    review = "".join(f"word{n} " for n in range(1100))
    page = show(persona_run([score(0, "missed", review=review)]))
    text = page.locator(".voices > :nth-child(2) .text")
    expect(text).to_have_text(review)
    hidden = "text => text.scrollHeight - text.clientHeight"
    assert text.evaluate(hidden) > 500
    page.get_by_text("All 8,790 characters").click()
    assert text.evaluate(hidden) == 0
    assert "The judge read only the first 8,000 characters" in page.locator(".entry").inner_text()


def test_characters_that_hide_or_reorder_text_are_spelt_out(show):
    page = show(persona_run([score(0, "missed", body="one\r\ntwo\x1b[31m\u202e")]))
    assert page.locator(".voices .text").first.inner_text() == "one\ntwo\\x1b[31m\\u202e"


def test_only_web_addresses_become_links(show):
    urls = [
        "https://example.com/a",
        "javascript:alert(1)",
        " javascript:'https://'",
        "file:///x",
        "//x",
        None,
    ]
    page = show(persona_run([score(n, "missed", url=url) for n, url in enumerate(urls)]))
    assert [link.get_attribute("href") for link in page.locator(".entry a").all()] == urls[:1]


@pytest.mark.parametrize(
    ("statuses", "figure", "words"),
    [
        (["matched"] * 2 + ["unscored"] * 3, "40–100%", "3 could not be scored"),
        (["unscored"] * 5, "Not scored", "Nothing was scored"),
        (["not substantive"], "No recall", "No comment was substantive"),
        (["matched", "missed"], "50%", "No interval: PRs are the unit"),
        (["missed"] * 5, "0%", "95% interval 0–"),
    ],
)
def test_a_failure_never_looks_like_a_score(show, statuses, figure, words):
    page = show(persona_run(statuses))
    expect(page.locator(".figure")).to_have_text(figure)
    expect(page.locator(".headline")).to_contain_text(words)
    assert ("0%" in page.locator(".number b").all_inner_texts()) == (figure == "0%")


def test_warnings_stand_above_the_number(show):
    page = show(persona_run(notices=(Stage.JUDGE.warning("high_chance", "Chance explains it."),)))
    warning = page.get_by_role("complementary", name="Warnings")
    expect(warning).to_contain_text("Chance explains it.")
    assert warning.bounding_box()["y"] < page.locator(".figure").bounding_box()["y"]


def test_a_dot_stands_at_its_figure_on_the_axis(show):
    page = show(persona_run(["matched", "missed", "missed", "missed"] * 2))
    dot, tick = page.locator(".result circle").first, page.locator(".result text", has_text="25%")
    middles = [box["x"] + box["width"] / 2 for box in (dot.bounding_box(), tick.bounding_box())]
    assert middles[0] == pytest.approx(middles[1], abs=1)


def test_controls_correction_and_promises_are_shown(show):
    page = show(
        persona_run(
            BETTER,
            controls=Controls(level="full", no_persona_recall=0.15, lift=0.42, lift_ci=(0.1, 0.7)),
            corrected=Corrected(
                recall=0.61, recall_ci=(0.2, 0.9), sensitivity=0.9, specificity=0.9, pairs=80
            ),
            isolation="brokered",
        )
    )
    for row, figure in (
        ("Without the persona", "15%"),
        ("Corrected", "61%"),
        ("False alarms", "not measured"),
    ):
        expect(page.get_by_role("row", name=row)).to_contain_text(figure)
    expect(page.locator(".headline")).to_contain_text("+42.0 points (95% interval +10.0 to +70.0 points)")
    for words in (*PROMISES["brokered"], "11 of 12 right", "not a dishonest operator"):
        expect(page.locator("#trust")).to_contain_text(words)


def test_a_run_from_old_files_claims_no_receipt(show):
    old = persona_run(
        [score(0, "missed", pr=None, path=None, diff_hunk=None)], model=None, isolation="unverified"
    )
    page = show(old.replace(receipts=(), persona=None))
    expect(page.locator("#trust")).to_contain_text("No receipt")
    assert "None" not in page.locator("main").text_content()


def test_a_comparison_lists_what_was_lost_and_gained(show):
    page = show(RECORDS["comparison"]())
    expect(page.locator(".figure")).to_have_text("+14.3 points")
    assert in_view(page) == [0, 1, 2]
    page.get_by_role("radio", name="Gained").check()
    assert in_view(page) == [1, 2]


def test_a_comparison_with_a_failed_run_gives_no_difference(show):
    page = show(compare(persona_run(["matched"] * 8), persona_run(["unscored"] * 8, run="run-2")))
    expect(page.locator(".figure")).to_have_text("Not scored")
    assert page.locator(".result td.number > :first-child").all_inner_texts() == ["100%", "not scored"]


def test_history_draws_only_comparable_runs_together_and_no_dot_for_a_failure(show):
    runs = [BETTER, [one if one == "not substantive" else "unscored" for one in MIXED], MIXED, ["matched"]]
    page = show(history_of(*(persona_run(statuses, run=f"run-{n}") for n, statuses in enumerate(runs))))
    assert page.locator(".number b").all_inner_texts() == ["100%", "57%", "not scored", "29–43%"]
    assert page.locator("section").count() == 2
    assert [page.locator(f".timeline {mark}").count() for mark in ("circle", "rect", ".trend")] == [1, 1, 0]
    expect(page.locator("section").first).to_contain_text("needs two PRs")


def test_false_alarms_come_first_among_the_decoys_and_have_a_filter_of_their_own(show):
    page = show(persona_run(decoys=True))
    decoys = page.locator("#decoys .entry:visible")
    assert ["Rename it." in text for text in decoys.all_inner_texts()] == [True, False]
    page.get_by_role("radio", name="No comment").check()
    expect(decoys).to_contain_text("(clean)")
    assert decoys.locator("mark").all_inner_texts() == ["-close(fd)", "+leave(fd)"]
    assert page.locator("#comments .entry:visible").count() == 8


def test_an_empty_history_says_how_to_start(show):
    expect(show(history_of()).locator("main")).to_contain_text("No runs yet")


@pytest.mark.parametrize("models", [3, 11])
def test_the_heat_map_holds_each_rating_under_its_model_and_trait(show, models):
    run = bench_run(models, ["direct", "slop"])
    cells = show(run).locator("#heat tr:has([scope=row]) td").all_inner_texts()
    ratings = [[str(round(run.ratings.traits[t][model].elo)) for model in run.models] for t in run.traits]
    assert cells == [elo for row in (ratings if models == 3 else zip(*ratings, strict=True)) for elo in row]


def test_the_heat_map_draws_an_svg_tile_behind_each_figure_in_the_legends_colour(show):
    run = bench_run(3, ["slop"], shifts={})
    elos = {"model-0": 1000, "model-1": 1450, "model-2": 880}
    traits = {"slop": {model: Rating(elo=elo, low=elo - 50, high=elo + 50) for model, elo in elos.items()}}
    page = show(run.replace(ratings=run.ratings.replace(traits=traits)))

    def fill(holder, text):
        found = page.locator(f"#heat {holder}", has_text=text)
        assert found.locator("rect").bounding_box() == pytest.approx(found.bounding_box(), abs=1)
        return found.locator("rect").evaluate("tile => getComputedStyle(tile).fill")

    fills = [fill("td", str(elo)) for elo in elos.values()]
    assert fills == ["none", fill(".legend span", "+400"), fill(".legend span", "−100")]
    assert len(set(fills)) == 3


def test_a_rating_leads_to_the_pairs_behind_it(show):
    page = show(bench_run(4))
    assert page.locator("#indices [scope=col]").count() == 1 + 8
    assert page.locator("#features [scope=row]").count() == 21
    page.locator("#heat").get_by_role("link", name="Humorous").click()
    page.locator(".trait", has_text="Humorous").get_by_role("link", name="model-2").click()
    pairs = page.locator(".entry:visible").all_inner_texts()
    assert len(pairs) == 2
    assert all("A question for humorous" in pair and "model-2" in pair for pair in pairs)


def test_a_model_without_a_rating_or_bounds_is_said_to_have_none(show):
    run = bench_run(3, ["slop"], shifts={})
    partial = {
        "model-1": Rating(elo=1200, low=None, high=None),
        "model-0": Rating(elo=1000, low=None, high=None),
    }
    ratings = run.ratings.replace(traits={"slop": partial}, indices={})
    page = show(run.replace(ratings=ratings))
    assert page.locator("#heat tbody td").all_inner_texts() == ["1000", "1200", "–"]
    assert page.locator("#heat .clear").count() == 0
    expect(page.locator(".trait")).to_contain_text("no interval")
    expect(page.locator(".trait")).to_contain_text("Not rated, for want of verdicts: model-2")


def test_a_bench_whose_calls_all_failed_says_so(show):
    run = bench_run(2, ["slop"], shifts={}, features={}, diagnostics={}, examples={}, failed_answers=60)
    page = show(run.replace(ratings=run.ratings.replace(traits={}, indices={})))
    expect(page.locator(".figure")).to_have_text("Nothing was rated")
    assert "1000" not in page.locator("main").inner_text()


def test_a_note_stands_beside_its_line_or_on_a_phone_under_it(show):
    for options in ({}, {"viewport": PHONE}):
        entry = show(whole_run(), **options).locator(".entry").first
        for status, text in (("matched", "+code_10"), ("missed", "-removed_line"), ("unmatched", "+code_55")):
            line = entry.locator(".marked", has_text=text).bounding_box()
            note = entry.locator(f'.margin .note[data-status="{status}"]').bounding_box()
            assert note["y"] - line["y"] == pytest.approx(line["height"] if options else 0, abs=10)
            assert (note["x"] >= line["x"] + line["width"]) != bool(options)


def test_a_diff_shows_every_note_folds_the_rest_and_can_be_filtered(show):
    page = show(whole_run())
    shown = page.locator(".entry").first.inner_text()
    assert all(text in shown for text in ("credited", "outside", "not in the diff", "nowhere", "b.py"))
    assert "code_35" not in shown
    page.locator(".fold summary").first.click()
    assert "code_35" in page.locator(".entry").first.inner_text()
    page.get_by_role("radio", name="With unmatched").check()
    expect(page.get_by_role("status")).to_have_text("1 of 2 revisions")
    page.get_by_role("link", name="#101", exact=True).click()
    assert "#101" in page.locator(".entry:visible h3").inner_text()


WRITTEN = "**Use** List<T>  \nnot `x`\n<!-- why -->\n- a\n  b\n  - c\n```suggestion\n  keep(fd)\n```"


def written_everywhere():
    run = persona_run([score(0, "missed", body=WRITTEN, review=WRITTEN)], decoys=True)
    decoys = (run.decoys[1].replace(review=WRITTEN),)
    return run.replace(decoys=decoys)


@pytest.mark.parametrize(
    ("make", "texts"),
    [
        (written_everywhere, 3),
        (lambda: compare(persona_run([score(0, "matched", body=WRITTEN)]), written_everywhere()), 2),
        (lambda: with_all_text(whole_run(), lambda text: WRITTEN if text in ("far", "body-0.") else text), 3),
    ],
)
def test_comments_reviews_and_findings_are_markdown_that_can_be_searched(show, make, texts):
    page = show(make())
    page.locator("#comments").get_by_role("searchbox").fill("list<t> KEEP(fd)")
    found = page.locator(".entry:visible .prose", has=page.locator("strong"))
    assert found.count() == texts
    assert found.first.locator("p").inner_text() == "Use List<T>\nnot x\n<!-- why -->"
    assert found.first.locator("li").first.inner_text() == "a\nb\nc"
    label = found.first.locator("pre").evaluate("pre => getComputedStyle(pre, '::before').content")
    assert label == '"Suggested change"'


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("persona", "src/file_1.py:13"),
        ("persona", "src/quiet.py:13"),
        ("comparison", "src/file_0.py:13"),
        ("whole PRs", "a.py:10"),
    ],
)
def test_a_comment_is_named_by_its_file_and_line(show, kind, name):
    page = show(RECORDS[kind]())
    assert name in page.locator(".entry :is(h3, h5) .path").all_inner_texts()
    assert not re.search(r"(comment|decoy) \d", " ".join(page.locator(".entry header").all_inner_texts()))


@every_page
def test_each_mark_of_a_plot_is_explained_beside_it(show, kind):
    page = show(RECORDS[kind]())
    marks = {
        "td:not(.control) > svg > circle, .timeline circle, g.plain circle": "dot",
        ":is(.control, .controlled, .second) circle": "ring",
        ".interval": "interval",
        ".reference": "dashed",
        ".open": "hollow bar",
        ".trend": "thin line",
        ".stack": "colours",
        ".above": "blue",
    }
    plotted = page.locator("section", has=page.locator("svg")).evaluate_all(
        """(sections, marks) => sections.map(section => [
            [...section.querySelectorAll(".key, .lead")].map(key => key.textContent).join(" "),
            marks.filter(mark => section.querySelector(mark)),
        ])""",
        list(marks),
    )
    assert any(drawn for _, drawn in plotted)
    for key, drawn in plotted:
        assert [mark for mark in drawn if not re.search(rf"\b{marks[mark]}", key.lower())] == [], key


def test_a_comparison_names_its_two_runs_and_never_a_or_b(show):
    page = show(compare(persona_run(), persona_run(BETTER, run="run-2", persona="terse.md")))
    expect(page.locator("h1")).to_have_text("Cannot tell whether terse.md is better than alice.md")
    expect(page.locator(".warnings")).to_contain_text("alice.md: Some comments are unscored.")
    expect(page.locator(".entry h4")).to_contain_text(["Matched by alice.md", "Missed by terse.md"])
    assert not re.search(r"\bB\b|\bA\b(?! [a-z])", page.locator("main").inner_text())
