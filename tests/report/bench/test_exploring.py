"""Exploring the bench's page in a real browser."""

import pytest
from playwright.sync_api import expect

from evalkit.bench.ratings.diagnostics import diagnose
from evalkit.bench.ratings.elo import rate
from evalkit.bench.ratings.verdicts import Verdict, verdict_table
from evalkit.report.bench import evidence
from evalkit.report.pages import rated_page, write_report
from tests.support.report_records import bench_run, keep_evidence, style_control, with_all_text

pytestmark = pytest.mark.browser

TRAITS = ["creative", "open_ended", "slop", "preachy"]
PHONE = {"width": 360, "height": 740}
PLANTED = '"></option></h3><img data-planted src=x onerror=window.ran=1><script>window.ran=1</script>'


def leaders(page):
    return page.locator("#indices tbody a").all_inner_texts()


def test_the_leaderboard_sorts_by_any_column_with_unrated_models_last(show):
    run = bench_run(12, TRAITS)
    *ranking, unrated = run.ratings.traits["preachy"]
    del run.ratings.traits["preachy"][unrated]
    page = show(run)
    assert leaders(page) == list(run.ratings.indices["imagination"])
    for order, expected in (("descending", ranking), ("ascending", ranking[::-1])):
        page.get_by_role("button", name="Preachy").press("Enter")
        assert leaders(page) == [*expected, unrated]
        expect(page.locator(f"[aria-sort={order}]")).to_contain_text("Preachy")
    page.get_by_role("button", name="Model").click()
    assert leaders(page) == list(run.models)


def test_a_name_leads_to_its_profile_and_another_model_stands_beside_it(show):
    run = bench_run(4, TRAITS)
    page = show(run)
    page.locator("#indices").get_by_role("link", name="model-2").click()
    row = page.locator("#profiles tr", has_text="Preachy")
    elos = [run.ratings.traits["preachy"][model].elo for model in ("model-2", "model-3")]
    assert row.locator("b:visible").all_inner_texts() == [str(round(elos[0]))]
    page.get_by_label("Beside").select_option(label="model-3")
    assert row.locator("b:visible").all_inner_texts() == [str(round(elo)) for elo in elos]
    first, second = (dot.bounding_box()["x"] for dot in row.locator("circle").all())
    assert (first < second) == (elos[0] < elos[1])
    assert page.locator("#profiles tbody tr").count() == 2 + 4 + 21
    row.locator(".second a").click()
    assert page.locator("#examples select option:checked").all_inner_texts()[:2] == ["Preachy", "model-3"]


def test_two_profiles_fit_a_phone(show):
    page = show(with_all_text(bench_run(3, TRAITS), lambda text: text + "w" * 40), viewport=PHONE)
    page.get_by_label("Beside").select_option("1")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    first, second = (one.bounding_box() for one in page.locator("#profiles td.wide").all()[:2])
    assert first["x"] + first["width"] <= second["x"]


def test_a_rating_leads_to_all_its_verdicts_and_each_to_both_whole_answers(show, tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "EMBEDDED_CHARS", 4000)
    run = bench_run(5, TRAITS)
    verdicts = keep_evidence(tmp_path, run, 3)
    behind = [one for one in verdicts if one.trait == "slop" and "model-3" in (one.model_a, one.model_b)]
    page = show(run)
    page.locator("#heat tr", has_text="Slop").locator("td a").nth(3).click()
    page.get_by_role("link", name="Read all the verdicts on Slop for model-3").click()
    expect(page.locator(".entry:visible .because .text")).to_have_text([one.reason for one in behind])
    page.get_by_role("link", name="Read both answers").last.click()
    opened, last = page.locator(".verdict[open]"), behind[-1]
    expect(opened.locator(".prose strong")).to_have_text([last.model_a, last.model_b])
    expect(opened.locator(".question")).to_have_text(f"Asked {last.question}?")
    expect(opened).to_be_in_viewport()


def test_names_and_answers_stay_text_on_every_page_even_without_the_policy(show, tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "EMBEDDED_CHARS", 4000)
    run = with_all_text(bench_run(3, ["slop"]), lambda text: text + PLANTED)
    answer = f"{PLANTED}\n\n![a](x.png) [b](javascript:window.ran=1)\n\n| c |\n|:-:|\n| {'w' * 300} |"
    keep_evidence(tmp_path, run, 4, lambda *_: answer, lambda _: answer)
    write_report(tmp_path, run)
    pages = list(tmp_path.rglob("*.html"))
    assert len(pages) == 3
    for path in pages:
        page = show(path, bypass_csp=True, viewport=PHONE)
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("window.ran") is None
        assert page.locator("[data-planted], img, .prose a, body script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_controlled_ratings_stand_beside_the_plain_ones_with_their_warnings(show):
    run = bench_run(3, TRAITS)
    page = show(run.replace(style=style_control(run)))
    expect(page.locator("#trait-0")).to_contain_text("No style-controlled rating: its answers are all of one")
    expect(page.locator("#trait-1")).to_contain_text("layout is part of this trait.")
    elo = round(run.ratings.traits["open_ended"]["model-2"].elo)
    expect(page.locator("#trait-1 tr", has_text="model-2").locator("b")).to_have_text(
        [f"{elo}", f"{elo - 25}"]
    )


def test_a_judges_agreement_and_favour_are_shown(show):
    run = bench_run(3, ["slop"])
    found = {"agreement": 0.31, "against_rest": True, "own_favour": 0.12}
    page = show(run.replace(diagnostics={"one": run.diagnostics["one"].replace(**found)}))
    expect(page.get_by_role("row", name="Agrees with the others")).to_contain_text("31%")
    expect(page.get_by_role("row", name="Favours its own model")).to_contain_text("+12.0 points")
    expect(page.locator("#judges")).to_contain_text("runs against the other judges")


def test_an_anchors_index_is_never_shown_as_certain(show):
    run = bench_run(3, ["slop"])
    scores = run.ratings.indices["slop"]
    scores["model-0"] = scores["model-0"].replace(score=78, low=78, high=78)
    run = run.model_validate_json(run.model_dump_json())  # only the first release stored such bounds
    expect(show(run).locator("#indices tr", has_text="anchor").locator("td")).to_have_text("78 no interval")


def test_verdicts_alone_give_a_page(show, tmp_path):
    pairs = [("x", "y", "B"), ("y", PLANTED, "A"), (PLANTED, "x", "tie")]
    table = verdict_table(Verdict("quality", f"q{n}", *pair, "j") for n in range(4) for pair in pairs)
    path = tmp_path / "rated.html"
    html = rated_page(rate(table, "x", 0), diagnose(table), ["Few verdicts."], table, None, "votes.csv")
    path.write_text(html, encoding="utf-8")
    page = show(path)
    assert leaders(page)[0] == "y"
    assert PLANTED in leaders(page)
    for words in ("12, from votes.csv", "Few verdicts.", "Picks the first"):
        expect(page.locator("main")).to_contain_text(words)
    page.locator("#traits").get_by_role("link", name="y", exact=True).click()
    page.get_by_label("Against").select_option(label="x")
    expect(page.locator(".entry:visible .text")).to_contain_text(["y (B) shows more than x (A)"] * 4)


def test_without_javascript_there_is_no_dead_control(show):
    page = show(bench_run(3, TRAITS), java_script_enabled=False)
    assert page.locator("input:visible, select:visible, button:visible").count() == 0
    assert len(leaders(page)) == 3


def test_the_page_opens_with_its_conclusion_and_greys_out_what_may_be_noise(show, tmp_path):
    results = {"warm": "B" * 28 + "AA", "even": "AB" * 12 + "T" * 6, "preachy": "T" * 21 + "B"}
    table = verdict_table(
        Verdict(trait, f"q{n}", "old", "new", winner.replace("T", "tie"))
        for trait, winners in results.items()
        for n, winner in enumerate(winners)
    )
    path = tmp_path / "rated.html"
    path.write_text(rated_page(rate(table, "old", 200), {}, [], table, None, "v.csv"), encoding="utf-8")
    page = show(path)
    expect(page.locator("h1")).to_have_text(
        "The widest clear gap: new shows more of warm than the anchor, old."
    )
    expect(page.locator("h1 + p")).to_contain_text("The questions did not draw out: preachy.")
    clear, even, undrawn = (
        page.locator("#differences tr", has_text=name) for name in ("Warm", "Even", "Preachy")
    )
    expect(even).to_contain_text("12 won, 6 tied, 12 lost")
    expect(undrawn).to_contain_text("not drawn out")
    fills = [row.locator("circle").evaluate("dot => getComputedStyle(dot).fill") for row in (clear, even)]
    assert fills[0] != fills[1]
    assert page.locator("#heat td.clear").count() == 1
    assert page.locator(".trait", has_text="Preachy").locator("table").count() == 0
