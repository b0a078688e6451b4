"""The checks that blind files and personas quote no comment. Prep makes them, and the judge again."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import regex

from evalkit.errors import IntegrityError
from evalkit.persona.records.blind import Blind
from evalkit.persona.records.diffs import numbered_lines
from evalkit.persona.records.lines import BlindDiff, Truth
from evalkit.persona.records.persona_file import Persona
from evalkit.persona.records.targets import PullNumber

PHRASE_WORDS = 8

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:['_][^\W_{_UNSPACED}]+)*")
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_FENCE = regex.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_CODE_OR_LINK = regex.compile(r"((?<!`)`++[^`]{1,500}+`++|https?://\S+)")
_ONE_QUOTATION = re.compile(r"""\W*?["“«'][^"“”«»]+["”»']\W*""")


def words(text: str) -> list[str]:
    """Split a text into words in lower case. In a script without spaces, each character is a word."""
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold().replace("’", "'"))


def _passages(comment: str) -> Iterator[str]:
    """Yield the stretches of a comment between its code blocks, suggestions and quoted lines."""
    lines: list[str] = []
    fence = ""
    for line in comment.splitlines():
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) else fence
        elif mark or line.lstrip().startswith(">"):
            fence = mark[1] if mark else ""
            yield "\n".join(lines)
            lines = []
        else:
            lines.append(line)
    yield "\n".join(lines)


def prose_phrases(comment: str) -> set[str]:
    """Return the shortest phrases of a comment that count as a quotation of it.

    Inline code may lie within a phrase, but does not count towards its length.
    """
    phrases = set()
    for passage in _passages(comment):
        tokens, weights = [], []
        for index, piece in enumerate(_CODE_OR_LINK.split(passage)):
            for word in words(piece):
                tokens.append(word)
                # In a script without spaces, a word is about two characters.
                weights.append(0 if index % 2 else 0.5 if _IS_UNSPACED.match(word) else 1)
        start, weight = 0, 0.0
        for end, added in enumerate(weights):
            weight += added
            while added and weight - weights[start] >= PHRASE_WORDS:
                weight -= weights[start]
                start += 1
            if added and weight >= PHRASE_WORDS:
                phrases.add(" ".join(tokens[start : end + 1]))
    return phrases


class QuotableText:
    """A text, ready to be searched for many phrases."""

    def __init__(self, text: str) -> None:
        tokens = words(text)
        self._vocabulary = set(tokens)
        self._joined = f" {' '.join(tokens)} "

    def found(self, phrases: Iterable[str]) -> set[str]:
        """Return those of the phrases that the text holds."""
        return {
            phrase
            for phrase in phrases
            if self._vocabulary.issuperset(phrase.split()) and f" {phrase} " in self._joined
        }


def own_phrases(truth: Truth) -> set[str]:
    """Return the comment's phrases that did not stand in the code before it was written."""
    return (prose_phrases(truth.body) | prose_phrases(truth.original_body or "")) - set(truth.prior_runs)


def check_blind(stem: str, blind: Blind, truths: Sequence[Truth]) -> None:
    """Raise an IntegrityError if a hunk or its context quotes its comment, or if their ids differ."""
    phrases = {truth.id: own_phrases(truth) for truth in truths}
    # The old scripts did not note which of a comment's words stood in the code before it.
    unmarked = {truth.id: truth for truth in truths if truth.diff_hunk is None}
    if sorted(hunk.id for hunk in blind.hunks) != sorted(truth.id for truth in truths):
        raise IntegrityError(
            f"{stem}: the hunks' ids differ from the truth's. Prepare again, with --refresh."
        )

    def refuse_quote(what: str, quotable: QuotableText, id_: int) -> None:
        quoted = quotable.found(phrases.get(id_, ()))
        if quoted and (id_ not in unmarked or _is_pasted(unmarked[id_], quoted)):
            raise _quotes(stem, what, next(truth for truth in truths if truth.id == id_), quoted)

    for hunk in blind.hunks:
        refuse_quote("hunk", QuotableText(f"{hunk.path}\n{hunk.diff_hunk}"), hunk.id)
    for revision in blind.revisions:
        quotable = QuotableText(revision.text)
        for id_ in revision.ids:
            refuse_quote("context", quotable, id_)


def check_diffs(stem: str, diffs: Sequence[BlindDiff], truths: Sequence[Truth]) -> None:
    """Raise an IntegrityError if a diff quotes a comment on it, or if a comment's diff is missing."""
    on_diff: dict[int, list[Truth]] = {diff.id: [] for diff in diffs}
    for truth in truths:
        if truth.place and truth.place.revision in on_diff:
            on_diff[truth.place.revision].append(truth)
        elif not truth.place or truth.place.in_diff:
            raise IntegrityError(
                f"{stem}: {comment_name(truth)} has no blind diff. Prepare again, with --refresh."
            )
    for diff in diffs:
        quotable = QuotableText(diff.text)
        for truth in on_diff[diff.id]:
            if quoted := quotable.found(own_phrases(truth)):
                raise _quotes(stem, "diff", truth, quoted)


def check_tree(stem: str, commit: str, truth: Truth, *, is_dated: bool) -> None:
    """Raise an IntegrityError if a tree holds all of a comment, and is not known to be older than that.

    The comment's `prior_runs` must take in the phrases that stand in the tree. `is_dated` says that the tree
    is known to be later.
    """
    spellings = filter(None, (prose_phrases(body or "") for body in (truth.body, truth.original_body)))
    whole = next((phrases for phrases in spellings if phrases <= set(truth.prior_runs)), None)
    if whole and not _ONE_QUOTATION.fullmatch(truth.body):
        why = (
            "that commit is later than the comment. Give the comment the commit that it was written on"
            if is_dated
            else "no date shows that the comment came later. Give the comment its created_at"
        )
        raise IntegrityError(
            f'{stem}: the tree at {commit[:7]} holds {comment_name(truth)} ("{min(whole)}"), and {why}, '
            "or leave it out."
        )


def comment_name(truth: Truth) -> str:
    """Name a comment by its file and line, for a message. The old scripts' truth has only an id."""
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
    """Return whether the code holds all of a comment, and the comment is not just a quotation."""
    return found == own_phrases(truth) and not _ONE_QUOTATION.fullmatch(truth.body)


def check_persona(stem: str, pr: PullNumber | None, persona: Persona, truths: Sequence[Truth]) -> None:
    """Raise an IntegrityError if the persona was built from this PR, or quotes one of its comments."""
    repo = next((truth.repo for truth in truths), None)
    if pr is not None and persona.built_from(repo, pr):
        raise IntegrityError(
            f"the persona was built from PR {pr} (see its source_prs), which is under test. "
            "Test on other PRs, or build the persona without it."
        )
    check_instructions(stem, "persona", persona.text, truths)


def check_instructions(stem: str, what: str, text: str | None, truths: Sequence[Truth]) -> None:
    """Raise an IntegrityError if a text for the reviewer quotes a comment. `what` names the text."""
    quotable = QuotableText(text or "")
    for truth in truths if text else ():
        if quoted := quotable.found(own_phrases(truth)):
            raise IntegrityError(
                f'the {what} quotes {comment_name(truth)} of {stem} ("{min(quoted)}"), which is under test. '
                "Take the quotation out, or test on other PRs."
            )
