"""Which pull requests and comments the user selected."""

from dataclasses import dataclass

from evalkit.persona.records.targets import PullId, PullNumber, Repository, parse_pulls_and_changes, repo_path
from evalkit.persona.settings import SourceSettings
from evalkit.persona.sources.reviewer_filter import EVERYONE, ReviewerFilter


@dataclass(frozen=True)
class Selection:
    """The pull requests and the reviewers whose comments are the truth. By default it selects all."""

    whose: ReviewerFilter = ReviewerFilter()  # noqa: RUF009 (it is frozen)
    repos: tuple[str, ...] = ()
    prs: tuple[PullNumber | PullId, ...] = ()
    last: int | None = None
    repository: Repository | None = None  # set only if the source is one repository on GitHub

    @classmethod
    def of(cls, settings: SourceSettings) -> "Selection":
        """Read the settings as they apply to a dataset, which may hold many repositories of any forge."""
        repos = [repo_path(repo) for repo in (settings.repo or "").split(",") if repo.strip()]
        if settings.org:
            repos = [repo if "/" in repo else f"{settings.org}/{repo}" for repo in repos] or [settings.org]
        pulls = [] if settings.prs is None else parse_pulls_and_changes(settings.prs)
        return cls(
            whose=ReviewerFilter.parse(settings.reviewer or EVERYONE, on_github=False),
            repos=tuple(repos),
            prs=tuple(PullId(repo, number) if repo else number for repo, number in pulls),
            last=settings.last,
        )
