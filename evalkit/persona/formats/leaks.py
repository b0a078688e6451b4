"""The checks that need the truth. Prep makes them before any review, and the judge makes them again."""

import re
from collections.abc import Sequence

from evalkit.errors import IntegrityError
from evalkit.persona.formats.blind import Blind
from evalkit.persona.formats.diffs import numbered_lines
from evalkit.persona.formats.lines import BlindDiff, Truth
from evalkit.persona.formats.persona_file import Persona
from evalkit.persona.formats.quoting import Wording, prose_phrases

_ONE_QUOTATION = re.compile(r"""\W*?["“«'][^"“”«»]+["”»']\W*""")


def own_phrases(truth: Truth) -> set[str]:
    return (prose_phrases(truth.body) | prose_phrases(truth.original_body or "")) - set(truth.prior_runs)


def check_blind(stem: str, blind: Blind, truths: Sequence[Truth]) -> None:
    """No hunk or context quotes its own comment, and both halves have the same ids."""
    phrases = {truth.id: own_phrases(truth) for truth in truths}
    # The old scripts did not note which of a comment's words stood in the code before it.
    unmarked = {truth.id: truth for truth in truths if truth.diff_hunk is None}
    if sorted(hunk.id for hunk in blind.hunks) != sorted(truth.id for truth in truths):
        raise IntegrityError(
            f"{stem}: the hunks' ids differ from the truth's. Prepare again, with --refresh."
        )

    def refuse_quote(what: str, wording: Wording, id_: int) -> None:
        quoted = wording.found(phrases.get(id_, ()))
        if quoted and (id_ not in unmarked or _is_pasted(unmarked[id_], quoted)):
            raise _quotes(stem, what, next(truth for truth in truths if truth.id == id_), quoted)

    for hunk in blind.hunks:
        refuse_quote("hunk", Wording(f"{hunk.path}\n{hunk.diff_hunk}"), hunk.id)
    for revision in blind.revisions:
        wording = Wording(revision.text)
        for id_ in revision.ids:
            refuse_quote("context", wording, id_)


def check_diffs(stem: str, diffs: Sequence[BlindDiff], truths: Sequence[Truth]) -> None:
    """No diff quotes a comment on it, and every comment that has a diff finds it."""
    on_diff: dict[int, list[Truth]] = {diff.id: [] for diff in diffs}
    for truth in truths:
        if truth.place and truth.place.revision in on_diff:
            on_diff[truth.place.revision].append(truth)
        elif not truth.place or truth.place.in_diff:
            raise IntegrityError(
                f"{stem}: {comment_name(truth)} has no blind diff. Prepare again, with --refresh."
            )
    for diff in diffs:
        wording = Wording(diff.text)
        for truth in on_diff[diff.id]:
            if quoted := wording.found(own_phrases(truth)):
                raise _quotes(stem, "diff", truth, quoted)


def check_tree(stem: str, commit: str, truth: Truth, found: set[str]) -> None:
    """For a commit that is dated after the comment. `found` are the comment's phrases in its tree."""
    whole = prose_phrases(truth.body) - set(truth.prior_runs)
    if whole and whole <= found and not _ONE_QUOTATION.fullmatch(truth.body):
        raise IntegrityError(
            f'{stem}: the tree at {commit[:7]} holds {comment_name(truth)} ("{min(whole)}"), and that '
            "commit is later than the comment. Give the comment the commit that it was written on, or leave "
            "it out."
        )


def comment_name(truth: Truth) -> str:
    """The old scripts' truth has no file, and so only an id to go by."""
    if not truth.path:
        return f"the comment with id {truth.id}"
    hunk = truth.diff_hunk or ""
    removed = hunk.removesuffix("\n").rpartition("\n")[2].startswith("-")
    lines = [number for _, number in numbered_lines(hunk, "LEFT" if removed else "RIGHT")]
    return f"the comment on {truth.path}" + (f":{lines[-1]}" if lines else "")


def _quotes(stem: str, what: str, truth: Truth, quoted: set[str]) -> IntegrityError:
    return IntegrityError(
        f'{stem}: the {what} of {comment_name(truth)} quotes that comment ("{min(quoted)}"). '
        "Prepare again, with --refresh."
    )


def _is_pasted(truth: Truth, found: set[str]) -> bool:
    """Whether the code holds all of a comment, which is not one quotation either."""
    return found == own_phrases(truth) and not _ONE_QUOTATION.fullmatch(truth.body)


def check_persona(stem: str, pr: int | None, persona: Persona, truths: Sequence[Truth]) -> None:
    """The persona was not built from this PR, and quotes none of its comments."""
    repo = next((truth.repo for truth in truths), None)
    if pr is not None and persona.built_from(repo, pr):
        raise IntegrityError(
            f"the persona was built from PR {pr} (see its source_prs), which is under test. "
            "Test on other PRs, or build the persona without it."
        )
    check_instructions(stem, "persona", persona.text, truths)


def check_instructions(stem: str, what: str, text: str | None, truths: Sequence[Truth]) -> None:
    wording = Wording(text or "")
    for truth in truths if text else ():
        if quoted := wording.found(own_phrases(truth)):
            raise IntegrityError(
                f'the {what} quotes {comment_name(truth)} of {stem} ("{min(quoted)}"), which is under test. '
                "Take the quotation out, or test on other PRs."
            )
