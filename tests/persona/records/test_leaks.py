import pytest

from evalkit.errors import IntegrityError
from evalkit.persona.records.blind import Blind
from evalkit.persona.records.leaks import check_blind, check_persona, comment_name
from evalkit.persona.records.lines import BlindHunk, BlindRevision, FilePatch, Truth
from evalkit.persona.records.persona_file import Persona

REMARK = "this handle is never closed by the caller"
TRUTHS = [Truth(id=0, body=REMARK, repo="acme/api"), Truth(id=1, body="nit", repo="acme/api")]


def blind(first="+a", second="+nit", context_of=None):
    hunks = [BlindHunk(id=id_, path="a.py", diff_hunk=text) for id_, text in enumerate((first, second))]
    files = [FilePatch(path="b.py", patch=f"+# {REMARK}")]
    return Blind(hunks, [], [BlindRevision(ids=context_of, decoy_ids=[], files=files)] if context_of else [])


@pytest.mark.parametrize("leaky", [blind(first=f"+# {REMARK}"), blind(context_of=[0])])
def test_code_that_quotes_its_own_comment_is_refused_unless_it_came_first(leaky):
    with pytest.raises(IntegrityError, match="the comment with id 0 quotes that comment"):
        check_blind("api-12", leaky, TRUTHS)
    check_blind("api-12", leaky, [TRUTHS[0].replace(prior_runs=(REMARK,)), TRUTHS[1]])


@pytest.mark.parametrize(("last", "name"), [("+new", "a.py:21"), ("-old", "a.py:11")])
def test_a_comment_is_named_by_its_file_and_line(last, name):
    truth = Truth(id=0, body="nit", path="a.py", diff_hunk=f"@@ -10,2 +20,2 @@\n same\n{last}")
    assert comment_name(truth) == f"the comment on {name}"


def test_a_later_hunk_may_hold_the_words_of_an_earlier_comment():
    check_blind("api-12", blind(second=f"+# {REMARK}", context_of=[1]), TRUTHS)


@pytest.mark.parametrize("truths", [TRUTHS[:1], [*TRUTHS, TRUTHS[0]]])
def test_ids_that_differ_are_refused(truths):
    with pytest.raises(IntegrityError, match="ids differ"):
        check_blind("api-12", blind(), truths)


def test_a_persona_may_quote_neither_the_scrubbed_nor_the_original_comment():
    truth = Truth(id=0, body=f"{REMARK} finaki"[5:], original_body=f"{REMARK} acme"[5:])
    for name in ("finaki", "acme"):
        with pytest.raises(IntegrityError, match="quotes the comment "):
            check_persona("api-12", 12, Persona(text=f"{REMARK} {name}"), [truth])


def test_only_this_repositorys_pr_in_source_prs_is_an_overlap():
    check_persona("api-12", 12, Persona(text="nit", source_prs=("other/lib#12", "13")), TRUTHS)
    with pytest.raises(IntegrityError, match="built from PR 12"):
        check_persona("api-12", 12, Persona(text="nit", source_prs=("acme/api#12",)), TRUTHS)


@pytest.mark.parametrize(
    "form", ['Is this right? It says "{}", and I doubt it.', "It says {} but why?", "“{}”?"]
)
def test_an_old_script_s_comment_may_quote_its_code_but_not_be_pasted_into_it(form):
    quoted = "also decides how long a finished job stays in the archive"
    truths = [Truth(id=0, body=form.format(quoted))]

    def check(code):
        check_blind("api-7", Blind([BlindHunk(id=0, path="a.go", diff_hunk=f"+// {code}")], [], []), truths)

    check(f"Limit {quoted} before removal.")
    if not form.startswith("“"):
        with pytest.raises(IntegrityError, match="quotes that comment"):
            check(truths[0].body)
