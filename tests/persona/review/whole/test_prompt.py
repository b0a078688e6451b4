from hypothesis import given
from hypothesis import strategies as st

from evalkit.persona.records.diffs import rows, split_hunks
from evalkit.persona.records.lines import FilePatch
from evalkit.persona.review.whole.prompt import CUT, as_text, split

_LINES = st.lists(st.tuples(st.sampled_from("+- "), st.integers(0, 120)), min_size=1, max_size=40)


def patch(hunks):
    return "\n".join(
        "\n".join([f"@@ -{100 * at + 1},9 +{200 * at + 1},9 @@", *(sign + "x" * n for sign, n in lines)])
        for at, lines in enumerate(hunks)
    )


def numbered(files):
    return [(file.path, row) for file in files for hunk in split_hunks(file.patch) for row in rows(hunk)]


@given(st.lists(st.lists(_LINES, min_size=1, max_size=3), min_size=1, max_size=4), st.integers(500, 6000))
def test_the_parts_fit_and_hold_every_line_once_under_its_own_number(patches, room):
    files = [FilePatch(path=f"f{at}.py", patch=patch(hunks)) for at, hunks in enumerate(patches)]
    parts = split(files, room)
    assert all(len(as_text(part)) <= room for part in parts)
    assert numbered(file for part in parts for file in part) == numbered(files)
    assert all(any(file in part for part in parts) for file in files if len(as_text([file])) <= room)


def test_a_line_that_fits_no_call_is_cut_and_says_so():
    [[file]] = split([FilePatch(path="a.js", patch="@@ -0,0 +1 @@\n+" + "x" * 5000)], 1000)
    assert file.patch.endswith(CUT)
    assert len(as_text([file])) <= 1000
