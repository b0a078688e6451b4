"""The pages of graded runs, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from evalkit.persona.compare.comparison import compare
from tests.support.graded_records import GOOD, NOISY, failed_grader_run, graded_bug_run, graded_run

pytestmark = pytest.mark.browser


def in_view(page):
    """The PR and the number of each finding that can be seen in the list."""
    texts = page.locator(".finding:visible").all_inner_texts()
    return [re.search(r"finding-(\d+-\d+)", text)[1] for text in texts]


def test_the_page_is_titled_by_the_reviewer_under_test(show):
    page = show(graded_run())
    expect(page.locator("h1")).to_have_text("llama:coder.gguf as alice.md")
    expect(page).to_have_title("llama:coder.gguf as alice.md on acme/api · evalkit")
    expect(page.locator("#grades .figure")).to_have_text(["35%", "4.0"])
    expect(page.get_by_role("row", name="Useful floor")).to_contain_text("4%")
    expect(page.locator("#trust")).to_contain_text("Grader check: 13 of 14 right")


def test_findings_are_listed_by_grade_and_the_filters_combine(show):
    page = show(graded_run())
    section = page.locator("#findings")
    assert in_view(page)[:7] == ["100-4", "101-4", "102-4", "100-1", "101-1", "102-1", "100-6"]
    assert re.search(
        r"Bug\s+Repeat\s+a.py:21\s+Counts as noise\s+#102, quiet.*code_21.*because-102-1",
        section.locator(".finding").nth(5).inner_text(),
        re.DOTALL,
    )
    page.locator("#grades").get_by_role("link", name="Nit").click()
    assert in_view(page) == ["100-3", "100-99", "101-3", "101-99", "102-3"]
    section.get_by_label("Kind of finding").select_option("useful")
    assert in_view(page) == ["100-99", "101-99"]
    section.get_by_label("Pull request").select_option("101")
    assert in_view(page) == ["101-99"]
    page.locator("#grades").get_by_role("link", name="Wrong").click()
    section.get_by_role("searchbox").fill("because-102")
    assert in_view(page) == ["102-0"]


def test_many_findings_come_a_few_at_a_time_and_can_be_searched(show):
    page = show(graded_run(NOISY * 5, quiet=18))
    assert len(in_view(page)) == 25
    page.locator("#findings").get_by_role("searchbox").fill("finding-119-29.")
    assert in_view(page) == ["119-29"]


def test_the_diffs_show_each_grade_also_on_a_quiet_pr(show):
    page = show(graded_run(["wrong", "bug repeat"]))
    page.locator("#comments").get_by_label("Pull request").select_option("102")
    entry = page.locator("#comments .entry:visible")
    expect(entry.locator("header")).to_contain_text("Quiet: nobody commented; 0 useful, 2 noise")
    expect(entry.locator(".grade")).to_have_text(["Wrong", "Bug", "Repeat"])
    expect(entry.locator(".note").first).to_contain_text("because-102-0.")


@pytest.mark.parametrize("distant", [True, False])
def test_a_distant_match_stands_at_both_ends_and_counts_once(show, distant):
    entry = show(graded_run((), distant=distant)).locator("#comments .entry").first
    expect(entry.locator("header")).to_contain_text("1 matched, 0 missed, 0 unmatched")
    at_comment, at_finding = (entry.locator(".file").nth(at).locator(".note") for at in (0, 1))
    expect(at_comment).to_contain_text(re.compile("body-0.*finding-100-99", re.DOTALL))
    assert ("left elsewhere b.py:50" in at_comment.text_content()) == distant
    assert at_finding.count() == distant
    if distant:
        expect(at_finding).to_contain_text("Matched a distant comment at a.py:10: body-0.")
        expect(entry.locator(".marked")).to_have_text(["+code_10", "+code_50"])


@pytest.mark.parametrize(
    ("run", "figures"),
    [
        (graded_run(["ungraded"], commented=0, quiet=2), ["Unknown", "Unknown"]),
        (graded_run(["bug", "nit", "ungraded"], commented=0, quiet=2), ["33% so far", "1.0 so far"]),
        (failed_grader_run(commented=0), ["Not graded"]),
        (graded_run((), commented=0), ["No finding", "0"]),
        (graded_run(GOOD, matched=False, credible=False), ["100%", "0", "0%", "0%"]),
    ],
)
def test_only_figures_that_were_measured_are_shown_and_the_credible_come_first(show, run, figures):
    expect(show(run).locator(".figure")).to_have_text(figures)


def test_a_page_of_graded_bugs_has_the_graders_twins_and_never_speaks_of_prs(show):
    page = show(graded_bug_run())
    expect(page.locator("#trust")).to_contain_text("In 50% of 2 pairs")
    expect(page.locator(".finding").first).to_contain_text("Found the bug at a.py:10: subject-0.")
    assert not re.findall(r"\bPRs?\b|pull request|real comment", page.locator("body").text_content())


def test_a_comparison_without_comments_shows_only_the_grades(show):
    quiet = {"commented": 0, "quiet": 10}
    page = show(compare(graded_run(GOOD, **quiet), graded_run(NOISY, **quiet, run="2", persona="bob.md")))
    expect(page.locator("h1")).to_have_text("bob.md is worse on useful rate and noise than alice.md")
    expect(page.locator(".figure")).to_have_text(["−83.3 points", "+5.0 for each PR"])
    assert page.locator(".figure.worse").count() == 2
    expect(page.get_by_role("row", name="Nit").get_by_role("cell")).to_have_text(["0", "30"])
