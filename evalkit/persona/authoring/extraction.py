"""`persona extract`: gather the earlier comments, have a model describe them, write the file."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.model import ModelSettings
from evalkit.models.roles import open_judge, require_callable
from evalkit.models.runner import Runner
from evalkit.models.spec import ModelSpec
from evalkit.models.usage import CallCounts, Spending
from evalkit.persona.authoring.drafting import write_persona
from evalkit.persona.authoring.material import material_from
from evalkit.persona.records.leaks import QuotableText
from evalkit.persona.records.persona_file import as_source, format_persona
from evalkit.persona.records.targets import PullId, in_order, repos_named
from evalkit.persona.sources.source import Source
from evalkit.store.answer_files import CACHE_SUFFIX
from evalkit.store.cache import open_cache
from evalkit.store.files import refuse_overwrite, write_text
from evalkit.store.locks import file_lock
from evalkit.store.records import Record


@dataclass(frozen=True)
class ExtractJob:
    """A request to write a persona from at most `most` comments from before `before`."""

    source: Source
    before: int | PullId | datetime | None
    most: int
    model: ModelSpec
    settings: ModelSettings
    out: Path
    force: bool


class Extracted(Record):
    """What `persona extract --json` prints."""

    out: Path
    repo: str
    reviewer: str
    comments: int
    since: date | None  # these two are null where a dataset has no dates
    before: datetime | None
    source_prs: tuple[int | str, ...]  # `repo#pr` from a dataset
    later: int  # left out: on earlier PRs, but written after the cut
    edited: int  # left out: changed after the cut
    last: int  # `--last` with up to this many PRs tests only on what came after the cut
    calls: CallCounts
    cost: float | None


def extract(job: ExtractJob) -> Extracted:
    """Write a persona file from the reviewer's earlier comments."""
    if job.out.is_dir():
        raise EvalkitError(f"{job.out} is a folder. Pass --out with a file's name, such as persona.md.")
    with file_lock(job.out):
        system = job.model.options.system
        refuse_overwrite([job.out], [job.source.settings.dataset, system.path if system else None])
        if job.out.exists() and not job.force:
            raise EvalkitError(f"{job.out} exists already. Pass another --out, or --force to replace it.")
        require_callable([(job.model, open_judge)], job.settings)
        with open_judge(job.model, job.settings) as model:
            material = material_from(job.source, job.before, job.most)
            with open_cache(job.out.with_name(f".{job.out.name}{CACHE_SUFFIX}")) as cache:
                runner = Runner.of(model, cache, job.settings)
                context_tokens = model.context_tokens or job.settings.context_tokens
                text = write_persona(runner, [comment for _, comment in material.comments], context_tokens)
        pulls = sorted(
            {pull for pull, _ in material.comments}, key=lambda pull: (pull.repo, in_order(pull.number))
        )
        extracted = Extracted(
            out=job.out,
            repo=repos_named(pull.repo for pull in pulls),
            reviewer=str(job.source.selection.whose),
            comments=len(material.comments),
            since=min(
                (comment.created_at.date() for _, comment in material.comments if comment.created_at),
                default=None,
            ),
            before=material.cut.time,
            source_prs=tuple(
                pull.number if job.source.selection.repository else as_source(pull) for pull in pulls
            ),
            later=material.later,
            edited=material.edited,
            last=material.cut.testable,
            **dict(Spending.of(model.identity, runner.meter)),
        )
        front_matter = _front_matter(extracted, sorted({pull.repo for pull in pulls}))
        write_text(job.out, format_persona(_without_quotes(text, material.later_phrases), front_matter))
    return extracted


def _front_matter(extracted: Extracted, repos: list[str]) -> dict[str, object]:
    return {
        "reviewer": extracted.reviewer,
        "repos": repos,
        "since": extracted.since,
        "comments": extracted.comments,
        "built": datetime.now(UTC).date(),
        "source_prs": list(extracted.source_prs),
    }


def _without_quotes(text: str, phrases: set[str]) -> str:
    """Return the text without the lines that hold one of these phrases of later comments.

    Reviewers repeat themselves, and an old sentence that recurs in a later comment would count as a leak.
    """
    lines = text.splitlines()
    total = len(lines)
    while quoted := QuotableText("\n".join(lines)).found(phrases):
        kept: list[str] = []
        for line in lines:
            if not QuotableText("\n".join([*kept, line])).found(quoted):
                kept.append(line)
        lines = kept
    if not "".join(lines).strip():
        raise EvalkitError("the model only repeated words of comments that are held back. Try another model.")
    if len(lines) < total:
        log.info(f"Lines left out because they share their words with a later comment: {total - len(lines)}.")
    return "\n".join(lines)
