"""What --intent shows the reviewer: a PR's title and description, or a commit's message."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalkit.notices import Notice, Stage
from evalkit.persona.prep.blinding import Blinded
from evalkit.persona.prep.reuse import Manifest
from evalkit.persona.prep.scrub.names import Names, names_in
from evalkit.persona.prep.scrub.scrubber import scrubber_for
from evalkit.persona.records.leaks import QuotableText, prose_phrases, words
from evalkit.persona.records.lines import BlindIntent
from evalkit.persona.sources.pulls import Pull

INTENT_CHARS = 4000  # the most that is shown of a title, and of a description
_FEWEST_WORDS = 4  # a whole comment with fewer may stand in a description by chance


def with_intent(blinded: Blinded, pull: Pull) -> Blinded:
    """Add the scrubbed title and description. One that quotes a comment or a fix is withheld.

    Authors edit both after a review, and nothing says when. So no quotation is taken to have come first.
    """
    given = [_start_of(text) for text in (pull.title, pull.description) if text and text.strip()]
    names = Names.union([blinded.manifest.names, names_in({("", text) for text in given})])
    scrub = scrubber_for(names, no_scrub=blinded.manifest.purpose.no_scrub)
    bodies = [comment.body for comment in pull.comments] + [truth.body for truth in blinded.truths]
    phrases = {phrase for body in bodies for phrase in _telling_phrases(body)}
    shown = [
        scrubbed
        for text in given
        if not QuotableText(f"{text}\n\n{(scrubbed := scrub.prose(text))}").found(phrases)
    ]
    if QuotableText(text := "\n\n".join(shown)).found(
        phrases
    ):  # a quotation that runs from one into the other
        shown, text = [], ""
    manifest = blinded.manifest.replace(
        purpose=blinded.manifest.purpose.replace(intent=True), intent_withheld=len(shown) < len(given)
    )
    return replace(blinded, manifest=manifest, intent=BlindIntent(intent=text))


def _start_of(text: str) -> str:
    """Cut a long text between two words, since half a name would not be scrubbed."""
    text = text.strip()
    return text if len(text) <= INTENT_CHARS else " ".join(text[:INTENT_CHARS].rsplit(None, 1)[:-1]) + " …"


def _telling_phrases(body: str) -> set[str]:
    """Return the phrases that show that a text quotes this comment. A short one counts as a whole."""
    whole = words(body)
    return prose_phrases(body) or ({" ".join(whole)} if len(whole) >= _FEWEST_WORDS else set())


def intent_notices(manifests: Sequence[Manifest]) -> Iterator[Notice]:
    """Say how many titles or descriptions were withheld."""
    if withheld := sum(manifest.intent_withheld for manifest in manifests):
        yield Stage.PREP.note(
            "intent_withheld",
            f"PRs whose title or description is not shown, as it quotes a comment or a fix: {withheld:,}.",
        )
