"""The prep zone: fetch or reuse each PR, check it for leaks, then scrub the persona."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.persona.blind import read_blind
from evalkit.persona.jobs import Prepared, PreparedPull, PrepJob
from evalkit.persona.layout import RunFolder
from evalkit.persona.leaks import check_blind, check_persona
from evalkit.persona.persona_file import Persona, read_persona
from evalkit.persona.prep import persona_copy, reuse
from evalkit.persona.prep.manifest import Latest, Manifest, forget
from evalkit.persona.prep.names import Names
from evalkit.persona.records import Truth
from evalkit.persona.targets import Repository, parse_login
from evalkit.progress import progress
from evalkit.store.records import read_json, read_jsonl, write_json

if TYPE_CHECKING:
    from evalkit.persona.prep.github import GitHub


def run(job: PrepJob) -> Prepared:
    """The caller holds the lock on `job.outdir`."""
    if job.prs and job.last:
        raise UsageError("both a list of pull requests and --last are given. Pass one of them.")
    folder = RunFolder(job.outdir)
    persona = read_persona(job.persona) if job.persona else None
    if job.persona:
        persona_copy.require_replaceable(folder.persona, job.persona)

    pulls: list[PreparedPull] = []
    skipped: list[Manifest] = []
    names = Names()
    with ExitStack() as stack:
        for stem, manifest, reused in _example(job, folder) if job.example else _gather(job, folder, stack):
            if not manifest.comments:
                skipped.append(manifest)
                continue
            truths = read_jsonl(folder.truth(stem), Truth)
            check_blind(stem, read_blind(folder.hunks(stem)), truths)
            if persona:
                check_persona(stem, manifest.pr, persona, truths)
                names |= manifest.names
            pulls.append(manifest.summary(stem, reused=reused))
            repo, reviewer = manifest.repo, manifest.reviewer
    if not pulls:
        raise _no_comments(skipped)
    for manifest in skipped:
        log.warning(f"{manifest.why_skipped()} It is skipped.")
    if persona:
        _hand_over(persona_copy.scrubbed(persona, names, repo), folder, pulls)
    return Prepared(
        repo=repo,
        reviewer=reviewer,
        pulls=tuple(pulls),
        skipped={manifest.pr: manifest.why_skipped() for manifest in skipped},
        persona=folder.persona if persona else None,
    )


def _example(job: PrepJob, folder: RunFolder) -> Iterator[tuple[str, Manifest, bool]]:
    return ((stem, manifest, True) for stem, manifest in reuse.copy_example(job, folder).items())


def _gather(job: PrepJob, folder: RunFolder, stack: ExitStack) -> Iterator[tuple[str, Manifest, bool]]:
    """Each PR's stem and manifest, and whether its files were there already."""
    repository, reviewer = job.repository, parse_login(job.reviewer)
    if repository is None:
        raise UsageError("no repository is named. Pass --repo owner/name (or set ORG and REPO).")

    @cache
    def github() -> "GitHub":
        # Reuse needs no token, and does without the time that importing httpx takes.
        from evalkit.persona.prep.github import open_github

        return stack.enter_context(open_github(repository, job.github_url))

    stems = reuse.stems(folder, repository, job.prs or _latest(job, folder, repository, reviewer, github))
    advance = stack.enter_context(progress("Preparing", len(stems)))
    for pr, stem in stems.items():
        kept = None if job.refresh else reuse.reusable(folder, stem, repository, reviewer, pr, job.context)
        yield stem, kept or _fetch(job, folder, stem, pr, reviewer, github()), kept is not None
        advance()


def _fetch(job: PrepJob, folder: RunFolder, stem: str, pr: int, reviewer: str, github: "GitHub") -> Manifest:
    from evalkit.persona.prep.fetching import fetch_pull

    manifest = fetch_pull(github, pr, reviewer, job.context, folder, stem)
    if not manifest.comments:
        # A misspelt login must not cost the files that were prepared for another.
        path = folder.manifest(stem)
        same = path.exists() and read_json(path, Manifest).is_of(manifest.repo, reviewer)
        if same or not folder.truth(stem).exists():
            forget(folder, stem)
            write_json(path, manifest)
    return manifest


def _latest(
    job: PrepJob, folder: RunFolder, repository: Repository, reviewer: str, github: Callable[[], "GitHub"]
) -> tuple[int, ...]:
    if not job.last:
        raise UsageError("no pull request is named. List some, or pass --last 10 for the latest ten.")
    name = f"{repository.owner}+{repository.name}+{reviewer}.last-{job.last}.json".lower()
    path = folder.truth("").with_name(name)
    if path.exists() and not job.refresh:
        log.info(f"Using the pull requests that --last {job.last} chose before. --refresh chooses again.")
        return read_json(path, Latest).prs

    from evalkit.persona.prep.latest import latest_pulls, none_found

    prs = tuple(sorted(pull.number for pull in latest_pulls(github(), reviewer, job.last)))
    if not prs:
        raise none_found(github(), reviewer)
    if len(prs) < job.last:
        log.warning(f"{reviewer} commented on only {len(prs)} of others' merged pull requests.")
    write_json(path, Latest(prs=prs))
    return prs


def _hand_over(persona: Persona, folder: RunFolder, pulls: Iterable[PreparedPull]) -> None:
    # The judge will check the scrubbed text, so it has to pass as well.
    for pull in pulls:
        check_persona(pull.stem, pull.pr, persona, read_jsonl(folder.truth(pull.stem), Truth))
    if persona.source_prs is None:
        log.warning("overlap unchecked: the persona has no source_prs, so it may be built from these PRs.")
    persona_copy.write_copy(folder.persona, persona)


def _no_comments(skipped: list[Manifest]) -> EvalkitError:
    others = sum((Counter(manifest.others) for manifest in skipped), Counter[str]())
    who = ", ".join(f"{login} ({count})" for login, count in others.most_common(8))
    hint = f"Reviewers who did: {who}. " if who else ""
    reasons = "\n".join(manifest.why_skipped() for manifest in skipped)
    return EvalkitError(f"{reasons}\n{hint}See: evalkit persona reviewers --repo {skipped[0].repo}")
