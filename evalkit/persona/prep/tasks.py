"""What each task does in the prep zone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from evalkit.notices import Notice, Stage
from evalkit.persona.prep.blinding import Blinded, blind_pull
from evalkit.persona.prep.reuse import Manifest
from evalkit.persona.prep.whole_pull import blind_quiet_pull, blind_whole_pull, is_under_test
from evalkit.persona.records.blind import read_blind, read_diffs
from evalkit.persona.records.jobs import PrepJob
from evalkit.persona.records.leaks import check_blind, check_diffs
from evalkit.persona.records.lines import Truth
from evalkit.persona.sources.pulls import Pull
from evalkit.persona.sources.reviewer_filter import ReviewerFilter, is_quiet
from evalkit.persona.tasks import HUNKS, WHOLE_PULLS, Task


class PrepTask(Protocol):
    """A task's part in the prep zone."""

    def blind(self, pull: Pull, reviewers: ReviewerFilter, job: PrepJob) -> Blinded:
        """Split a pull request into what the reviewer is shown and the truth."""

    def check(self, stem: str, blind: Path, truths: Sequence[Truth]) -> None:
        """Raise an IntegrityError if the blind files give the truth away, or do not belong to it."""

    def notices(self, manifests: Sequence[Manifest]) -> Iterator[Notice]:
        """Say what the task could not use of these pull requests."""


class _Hunks:
    """The hunk task, which shows each commented hunk and its decoys."""

    def blind(self, pull: Pull, reviewers: ReviewerFilter, job: PrepJob) -> Blinded:
        return blind_pull(pull, reviewers, job.settings.context, no_scrub=job.settings.no_scrub)

    def check(self, stem: str, blind: Path, truths: Sequence[Truth]) -> None:
        check_blind(stem, read_blind(blind), truths)

    def notices(self, manifests: Sequence[Manifest]) -> Iterator[Notice]:
        if earlier := sum(manifest.lacks_spans for manifest in manifests):
            yield Stage.PREP.note(
                "earlier_format",
                f"PRs whose files are of an earlier format: {earlier}. They point only at a comment's last "
                "line, and their decoys are easier to tell. --refresh prepares them again.",
            )


class _WholePulls:
    """The whole-PR task, which shows each revision's diff with no hint of the comments."""

    def blind(self, pull: Pull, reviewers: ReviewerFilter, job: PrepJob) -> Blinded:
        # A bot may post from a person's kind of account, and a PR on which only it commented is still quiet.
        purpose = job.purpose
        of_people = pull.replace(
            comments=tuple(comment for comment in pull.comments if not is_under_test(comment, purpose))
        )
        if job.keep_quiet and is_quiet(of_people) and not reviewers.comments(of_people):
            return blind_quiet_pull(pull, reviewers, purpose)
        return blind_whole_pull(pull, reviewers, purpose)

    def check(self, stem: str, blind: Path, truths: Sequence[Truth]) -> None:
        check_diffs(stem, read_diffs(blind), truths)

    def notices(self, manifests: Sequence[Manifest]) -> Iterator[Notice]:
        if lost := sum(manifest.without_context for manifest in manifests):
            yield Stage.PREP.warning(
                "no_diff",
                f"Comments left out, as there is no diff of their file at their commit to review: {lost:,}.",
            )


PREP_TASKS: dict[Task, PrepTask] = {HUNKS: _Hunks(), WHOLE_PULLS: _WholePulls()}
