"""Findings that exist already, scrubbed like the comments and frozen like a model's reviews."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from evalkit.errors import EvalkitError
from evalkit.models.model import Identity
from evalkit.notices import Notice, Stage, announce
from evalkit.persona.prep.boilerplate import without_boilerplate
from evalkit.persona.prep.reuse import Manifest, other_reviewers
from evalkit.persona.prep.scrub.scrubber import scrubber_for
from evalkit.persona.records.blind import blind_digests, read_diffs
from evalkit.persona.records.findings import (
    BODY_CHARS,
    Changes,
    Finding,
    FindingLimits,
    LeftOut,
    RevisionReview,
)
from evalkit.persona.records.frozen_reviews import FrozenReviews, freeze
from evalkit.persona.records.jobs import PostingJob, Reviewed
from evalkit.persona.records.layout import PersonaFolder, review_outputs, stem_of
from evalkit.persona.records.lines import BlindDiff, CommentPlace, Truth
from evalkit.persona.records.targets import PullId, PullKey
from evalkit.persona.sources.placing import same_commit
from evalkit.persona.sources.pulls import FiledFinding, Posted
from evalkit.persona.sources.reviewer_filter import same_bot
from evalkit.store.digests import digest
from evalkit.store.files import refuse_overwrite
from evalkit.store.records import iter_jsonl, read_json, read_jsonl


def freeze_posted(job: PostingJob) -> Reviewed:
    """Write the findings as frozen reviews, each with a receipt that says that nothing was isolated."""
    folder, pulls = PersonaFolder(job.outdir), {stem_of(files.blind): files for files in job.pulls}
    refuse_overwrite([path for files in job.pulls for path in review_outputs(files.reviews)], [job.findings])
    manifests = {stem: read_json(folder.manifest(stem), Manifest, own=True) for stem in pulls}
    if job.findings:
        findings, notices = _from_file(job.findings, manifests)
        name = f"findings in {job.findings.name}"
        fingerprint = digest(
            {stem: [posted.model_dump_json() for posted in findings[stem]] for stem in findings}
        )
    else:
        findings, notices = _from_bot(job.posted_by or "", manifests)
        name = f"posted by {job.posted_by}"
        fingerprint = digest("posted", (job.posted_by or "").lower().removesuffix("[bot]"))
    model = Identity(
        name=name,
        fingerprint=fingerprint,
        isolation="unverified",
        details={"posted_by": job.posted_by} if job.posted_by else {},
    )
    reviews = {}
    for stem, manifest in manifests.items():
        truths, diffs = read_jsonl(folder.truth(stem), Truth), read_diffs(pulls[stem].blind)
        assigner = _FindingAssigner(truths, diffs, manifest, FindingLimits.of(job.settings))
        for posted in findings[stem]:
            assigner.add(posted)
        reviews[stem] = assigner.reviews()
    _require_known_commit(name, findings, reviews)
    for stem, files in pulls.items():
        frozen = FrozenReviews(files, blind_digests(files.blind), {"reviews": reviews[stem]})
        freeze(frozen, model, job.settings)
    return Reviewed(
        hunks=sum(len(lines) - 1 for lines in reviews.values()),
        calls=0,
        failed=0,
        first_error=None,
        isolation=model.isolation,
        sandbox=None,
        model=model,
        prompt_sha256="",
        persona_sha256=None,
        calls_made=0,
        calls_reused=0,
        cost=0,
        notices=announce(notices),
    )


class _PostedFindings(NamedTuple):
    """The findings on each pull request, and what the user should know about them."""

    findings: dict[str, Sequence[Posted]]  # by stem
    notices: list[Notice]


def _from_bot(login: str, manifests: dict[str, Manifest]) -> _PostedFindings:
    findings: dict[str, Sequence[Posted]] = {
        stem: [posted for posted in manifest.posted if same_bot(posted.login or login, login)]
        for stem, manifest in manifests.items()
    }
    if not any(findings.values()):
        who = other_reviewers(manifests.values())
        raise EvalkitError(
            f"{login} posted no inline comment on these pull requests. "
            + (f"Others who did: {who}. " if who else "")
            + "See the bots in: evalkit persona reviewers"
        )
    notices = []
    if not any(manifest.quiet for manifest in manifests.values()):
        text = (
            "PRs on which no person commented are in no figure, whatever the bot posted there. A graded run "
            "counts those of its dataset in the noise."
        )
        notices.append(Stage.REVIEW.note("quiet_pulls_left_out", text))
    if silent := sum(not (findings[stem] or manifest.quiet) for stem, manifest in manifests.items()):
        text = (
            f"{login} posted nothing on {silent:,} of these {len(manifests):,} PRs, whose comments all "
            "count as missed. If it did not run there, choose others with --prs."
        )
        notices.append(Stage.REVIEW.warning("silent_bot", text))
    return _PostedFindings(findings, notices)


def _from_file(path: Path, manifests: dict[str, Manifest]) -> _PostedFindings:
    by_pull: dict[PullKey, list[Posted]] = defaultdict(list)
    changes = [manifest.pr for manifest in manifests.values() if isinstance(manifest.pr, str)]
    for line in iter_jsonl(path, FiledFinding):
        change = line.change or ""
        number = line.number or next((known for known in changes if same_commit(known, change)), change)
        # Only a bot's own comments must be older than people's. A tool may be run on old PRs.
        by_pull[PullId(line.repo, number).key].append(line.replace(created_at=None))
    named = {stem: PullId(manifest.repo, manifest.pr) for stem, manifest in manifests.items()}
    findings: dict[str, Sequence[Posted]] = {stem: by_pull.get(pull.key, ()) for stem, pull in named.items()}
    _require_findings_on(path, by_pull.keys(), [*named.values()])
    elsewhere = sum(map(len, by_pull.values())) - sum(map(len, findings.values()))
    note = f"Findings on PRs that were not selected or drew no comment, and so left out: {elsewhere:,}."
    return _PostedFindings(findings, [Stage.REVIEW.note("findings_elsewhere", note)] if elsewhere else [])


def _require_findings_on(path: Path, found: Collection[PullKey], pulls: Sequence[PullId]) -> None:
    """Refuse a file that is about none of the PRs, or names a repository without its owner or as a fork.

    Such a file is a failed export, and a recall of 0% would hide that.
    """
    if not found:
        raise EvalkitError(
            f"{path.name} is empty, so there is nothing to score. Check the step that wrote it: it needs "
            "a line for each finding."
        )
    repos, selected = {repo for repo, _ in found}, {pull.key[0] for pull in pulls}
    for other, repo in product(sorted(repos - selected), sorted(selected - repos)):
        if other.rpartition("/")[2] == repo.rpartition("/")[2]:
            raise EvalkitError(
                f"{path.name} names the repository {other}, but the pull requests are in {repo}. "
                f'Write "repo": "{repo}" on those lines.'
            )
    if not any(pull.key in found for pull in pulls):
        raise EvalkitError(
            f"{path.name} has no finding on these pull requests, such as {pulls[0]}, so there is nothing to "
            f'score. Its first is on {PullId(*next(iter(found)))}. Check each line\'s "repo" and "number".'
        )


def _require_known_commit(
    name: str, findings: Mapping[str, Sequence[Posted]], reviews: Mapping[str, Sequence[RevisionReview]]
) -> None:
    """Refuse findings of which none is on a commit that people commented on."""
    posted = [finding for on_pull in findings.values() for finding in on_pull]
    elsewhere = sum(line.left_out.get("other_revision", 0) for lines in reviews.values() for line in lines)
    if elsewhere == len(posted):
        raise EvalkitError(
            f"there is nothing to score: none of the {len(posted):,} findings ({name}) is on a commit that "
            f"people commented on. The first is on {posted[0].commit}. Give findings on the commits of the "
            'dataset\'s revisions, or leave out "commit".'
        )


class _FindingAssigner:
    """A collector that assigns one PR's findings to their revisions, or counts why they are left out."""

    def __init__(
        self, truths: Sequence[Truth], diffs: Sequence[BlindDiff], manifest: Manifest, limits: FindingLimits
    ) -> None:
        self._limits, self._scrub = limits, scrubber_for(manifest.names, no_scrub=manifest.purpose.no_scrub)
        self._places: dict[int, list[CommentPlace]] = defaultdict(list)
        for place in filter(None, (truth.place for truth in truths)):
            self._places[place.revision].append(place)
        if manifest.quiet:  # nobody commented, so a finding on any of its commits counts, whenever it came
            self._places[0].append(
                CommentPlace(revision=0, commit=None, lines=None, created_at=None, in_diff=True)
            )
        paths = [truth.path for truth in truths if truth.path]
        files = {diff.id: diff.files for diff in diffs}
        self._changes: dict[int | None, Changes] = {
            **{revision: Changes(files.get(revision, ()), paths) for revision in self._places},
            None: Changes([file for diff in diffs for file in diff.files], paths),
        }
        self._kept: dict[int | None, list[Finding]] = {revision: [] for revision in self._changes}
        self._left_out: dict[int | None, Counter[LeftOut]] = defaultdict(Counter)

    def add(self, posted: Posted) -> None:
        candidates = self._revisions_of(posted.commit)
        revision = candidates[0] if candidates and posted.commit else None
        places = [place for candidate in candidates for place in self._places[candidate]]
        ends = [line for line in (posted.start_line, posted.line) if line]
        finding = Finding(
            path=posted.path and self._scrub.path(posted.path),
            line=min(ends, default=None),
            end_line=max(ends) if len(set(ends)) > 1 else None,
            body=without_boilerplate(posted.body)[:BODY_CHARS],
            posted_at=posted.created_at,
            url=posted.url,
        )
        left_out = self._left_out[revision]
        if not candidates:
            left_out["other_revision"] += 1
        elif not any(map(finding.precedes, places)):
            left_out["late"] += 1
        elif not any(char.isalnum() for char in finding.body):
            left_out["no_text"] += 1
        elif self._limits.drops(finding, self._changes[revision]):
            left_out["off_changed_lines"] += 1
        elif self._is_full(candidates):
            left_out["over_budget"] += 1
        else:
            scrubbed = finding.replace(
                body=self._scrub.prose(finding.body), rank=sum(map(len, self._kept.values()))
            )
            self._kept[revision].append(self._changes[revision].placed(scrubbed))

    def _is_full(self, revisions: Sequence[int]) -> bool:
        """Return whether any of these revisions has the most findings allowed, with those of no commit."""
        most = max(len(self._kept[revision]) for revision in revisions)
        return len(self._kept[None]) + most >= self._limits.max_findings

    def _revisions_of(self, commit: str | None) -> list[int]:
        """Return the revisions that a finding on this commit may belong to.

        A finding without a commit may belong to any. One on an unknown commit goes with the comments that
        name no commit.
        """
        commits = {revision: places[0].commit for revision, places in self._places.items()}
        if commit is None:
            return list(commits)
        same = [revision for revision, known in commits.items() if known and same_commit(known, commit)]
        return same[:1] or [revision for revision, known in commits.items() if known is None]

    def reviews(self) -> list[RevisionReview]:
        return [
            RevisionReview(revision=revision, findings=tuple(kept), left_out=self._left_out[revision])
            for revision, kept in self._kept.items()
        ]
