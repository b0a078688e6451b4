from evalkit.report.persona.hunk_view import hunk_view


def test_a_long_hunk_is_folded_at_its_start_and_loses_nothing():
    hunk = "@@ -1 +1 @@\n" + "".join(f"{sign}line\n" for sign in " -+" * 10) + "+last"
    view = hunk_view(hunk)
    assert view.folded_lines == 26
    assert view.commented == [("added", "+last")]
    assert "".join(text for _, text in (*view.folded, *view.in_view, *view.commented)) == hunk


def test_the_commented_line_is_code_not_a_line_end_or_gits_remark():
    for ending in ("", "\n", "\r\n", "\n\\ No newline at end of file"):
        assert hunk_view(f" a\n-b\u2028c{ending}").commented == [("removed", "-b\u2028c")]


def test_a_minified_line_is_cut_and_says_so():
    assert hunk_view("+" + "x" * 5399).commented[0][1].endswith("x… (5,000 more in run.json)")


def test_every_line_of_a_span_is_marked_and_in_view():
    view = hunk_view("@@ -1 +1 @@\n" + "\n".join(f"+{n}" for n in range(30)), 10)
    assert [text for _, text in view.commented] == [f"+{n}" for n in range(20, 30)]
    assert view.in_view == [("added", "+15\n+16\n+17\n+18\n+19\n")]
