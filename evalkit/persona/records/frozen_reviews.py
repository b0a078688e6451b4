"""Write one PR's reviews, and then the receipt that vouches for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os.path import relpath

from evalkit.models.model import Identity, Reply
from evalkit.models.usage import Usage
from evalkit.persona.records.blind import Trees
from evalkit.persona.records.exchanges import FrozenExchange, GatewayUse
from evalkit.persona.records.findings import FindingLimits, RevisionReview
from evalkit.persona.records.jobs import ReviewFiles
from evalkit.persona.records.layout import exchanges_of, review_files, stem_of
from evalkit.persona.records.lines import Review
from evalkit.persona.records.persona_file import Persona
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.settings import ReviewSettings
from evalkit.store.digests import file_digest, text_digest
from evalkit.store.receipt import receipt_of, write_receipt
from evalkit.store.records import write_jsonl


@dataclass(frozen=True)
class FrozenReviews:
    """One PR's reviews, with all that their receipt records."""

    files: ReviewFiles
    blind_sha256: dict[str, str]
    reviews: Mapping[str, Sequence[Review | RevisionReview]]  # by their names in the receipt
    replies: Sequence[Reply] = ()
    trees: Trees | None = None
    exchanges: Sequence[FrozenExchange] = ()

    @property
    def errors(self) -> list[str]:
        return [review.error for reviews in self.reviews.values() for review in reviews if review.error]


def freeze(
    pull: FrozenReviews,
    model: Identity,
    settings: ReviewSettings,
    persona: Persona | None = None,
    prompt_sha256: str = "",
    own_prompt: str | None = None,
) -> None:
    """Write one PR's reviews and exchanges, and last the receipt with their digests."""
    files, digests = pull.files, {}
    for role, path in review_files(files.reviews).items():
        if lines := pull.reviews.get(role):
            write_jsonl(path, lines)
            digests[role] = file_digest(path)
        else:
            path.unlink(missing_ok=True)
    exchanges = exchanges_of(files.reviews)
    if pull.exchanges:
        write_jsonl(exchanges, pull.exchanges)
    else:
        exchanges.unlink(missing_ok=True)
    receipt = ReviewReceipt(
        task=settings.chosen_task.name,
        stem=stem_of(files.blind),
        isolation=model.isolation,
        model=model,
        probes=sum(reply.probed for reply in pull.replies),
        failed=len(pull.errors),
        usage=Usage.of(pull.replies),
        workers=tuple(sorted({reply.worker for reply in pull.replies if reply.worker})),
        blind_path=relpath(files.blind.parent.resolve() / files.blind.name, files.reviews.parent.resolve()),
        blind_sha256=pull.blind_sha256,
        reviews_sha256=digests,
        no_scrub="no_scrub" in pull.blind_sha256,
        prompt_sha256=prompt_sha256,
        persona_sha256=text_digest(persona.text) if persona else None,
        persona=persona,
        system=model.options.system.text if model.options.system else None,
        own_prompt=own_prompt,
        budget=FindingLimits.of(settings) if settings.chosen_task.has_findings else None,
        trees=pull.trees.lines if pull.trees else None,
        gateway=GatewayUse.of([line.exchange for line in pull.exchanges]) if model.gateway else None,
        exchanges_sha256=file_digest(exchanges) if pull.exchanges else None,
    )
    write_receipt(receipt_of(files.reviews), receipt)
