"""`persona extract`: gather the earlier comments, have a model describe them, write the file."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.model import ModelSettings
from evalkit.models.opening import open_judge
from evalkit.models.runner import Runner
from evalkit.models.spec import ModelSpec
from evalkit.persona.extract.drafting import write_persona
from evalkit.persona.extract.sources import find_cut, gather
from evalkit.persona.persona_file import format_persona
from evalkit.persona.prep.github import open_github
from evalkit.persona.quoting import Wording
from evalkit.persona.targets import Repository
from evalkit.store.cache import SUFFIX, open_cache
from evalkit.store.files import write_text
from evalkit.store.locks import sole_writer
from evalkit.store.records import Record


@dataclass(frozen=True)
class ExtractJob:
    repository: Repository
    reviewer: str
    before: int | datetime | None
    most: int
    github_url: str | None
    model: ModelSpec
    settings: ModelSettings
    out: Path
    force: bool


class Extracted(Record):
    out: Path
    repo: str
    reviewer: str
    comments: int
    since: date
    before: datetime
    source_prs: tuple[int, ...]
    later: int  # left out: on earlier PRs, but written after the cut
    edited: int  # left out: changed after the cut
    last: int  # `--last` with up to this many PRs tests only on what came after the cut


def extract(job: ExtractJob) -> Extracted:
    if job.out.is_dir():
        raise EvalkitError(
            f"{job.out} is a folder. Pass --out with a file's name, such as {job.reviewer}.md."
        )
    with sole_writer(job.out, folder=False):
        if job.out.exists() and not job.force:
            raise EvalkitError(f"{job.out} exists already. Pass another --out, or --force to replace it.")
        with open_judge(job.model, job.settings) as model:
            with open_github(job.repository, job.github_url) as github:
                cut = find_cut(github, job.reviewer, job.before)
                sources = gather(github, job.reviewer, cut, job.most)
            with open_cache(job.out.with_name(f".{job.out.name}{SUFFIX}")) as cache:
                runner = Runner(model, cache, job.settings.jobs)
                context_tokens = model.context_tokens or job.settings.context_tokens
                text = write_persona(runner, sources.comments, context_tokens)
        extracted = Extracted(
            out=job.out,
            repo=str(job.repository),
            reviewer=job.reviewer,
            comments=len(sources.comments),
            since=min(comment.created_at for comment in sources.comments).date(),
            before=cut.time,
            source_prs=tuple(sorted({comment.pr for comment in sources.comments})),
            later=sources.later,
            edited=sources.edited,
            last=cut.testable,
        )
        write_text(
            job.out, format_persona(_without_quotes(text, sources.later_runs), _front_matter(extracted))
        )
    return extracted


def _front_matter(extracted: Extracted) -> dict[str, object]:
    return {
        "reviewer": extracted.reviewer,
        "repos": [extracted.repo],
        "since": extracted.since,
        "comments": extracted.comments,
        "built": datetime.now(UTC).date(),
        "source_prs": list(extracted.source_prs),
    }


def _without_quotes(text: str, runs: set[str]) -> str:
    """Reviewers repeat themselves. An old sentence that recurs in a later comment would count as a leak."""
    lines = text.splitlines()
    total = len(lines)
    while quoted := Wording("\n".join(lines)).found(runs):
        kept: list[str] = []
        for line in lines:
            if not Wording("\n".join([*kept, line])).found(quoted):
                kept.append(line)
        lines = kept
    if not "".join(lines).strip():
        raise EvalkitError("the model only repeated words of comments that are held back. Try another model.")
    if len(lines) < total:
        log.info(f"Lines left out because they share their words with a later comment: {total - len(lines)}.")
    return "\n".join(lines)
