"""Write each PR's reviews, and then the receipt that vouches for them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from string import Template

from evalkit.models.model import Identity, Reply
from evalkit.persona.formats.jobs import ReviewFiles
from evalkit.persona.formats.layout import review_files, stem_of
from evalkit.persona.formats.lines import Review
from evalkit.persona.formats.persona_file import Persona
from evalkit.persona.formats.receipt import ReviewReceipt
from evalkit.persona.review.plan import Call, Plan
from evalkit.runs.receipt import receipt_of, write_receipt
from evalkit.runs.usage import Usage
from evalkit.store.digests import file_digest, text_digest
from evalkit.store.records import write_jsonl


@dataclass(frozen=True)
class Answer:
    call: Call
    review: Review
    reply: Reply | None


def freeze(
    answers: Sequence[Answer], planned: Plan, model: Identity, persona: Persona | None, prompt: Template
) -> None:
    by_pull: dict[ReviewFiles, list[Answer]] = defaultdict(list)
    for answer in sorted(answers, key=lambda answer: answer.review.id):
        by_pull[answer.call.files].append(answer)
    for files, of_pull in by_pull.items():
        replies = [answer.reply for answer in of_pull if answer.reply]
        receipt = ReviewReceipt(
            stem=stem_of(files.hunks),
            isolation=model.isolation,
            model=model,
            probes=sum(reply.probed for reply in replies),
            failed=len(of_pull) - len(replies),
            usage=Usage.of(replies),
            workers=tuple(sorted({reply.worker for reply in replies if reply.worker})),
            blind_path=relpath(
                files.hunks.parent.resolve() / files.hunks.name, files.reviews.parent.resolve()
            ),
            blind_sha256=planned.digests[files],
            reviews_sha256=_write_reviews(files.reviews, of_pull),
            prompt_sha256=text_digest(prompt.template),
            persona_sha256=text_digest(persona.text) if persona else None,
            persona=persona,
        )
        write_receipt(receipt_of(files.reviews), receipt)


def _write_reviews(reviews: Path, answers: Sequence[Answer]) -> dict[str, str]:
    digests = {}
    for role, path in review_files(reviews).items():
        if lines := [answer.review for answer in answers if answer.call.role == role]:
            write_jsonl(path, lines)
            digests[role] = file_digest(path)
        else:
            path.unlink(missing_ok=True)
    return digests
