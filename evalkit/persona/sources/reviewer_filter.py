"""Whose comments are the truth."""

from dataclasses import dataclass

from evalkit.errors import UsageError
from evalkit.persona.records.targets import parse_login
from evalkit.persona.sources.pulls import Comment, Pull

EVERYONE = "all"


def same_login(a: str | None, b: str | None) -> bool:
    return bool(a and b and a.lower() == b.lower())


def same_bot(a: str | None, b: str | None) -> bool:
    """GitHub's API adds [bot] to a name that its pages show without."""
    return same_login(a and a.removesuffix("[bot]"), b and b.removesuffix("[bot]"))


@dataclass(frozen=True)
class ReviewerFilter:
    logins: tuple[str, ...] = ()  # none: everyone but bots

    @classmethod
    def parse(cls, text: str | None, *, on_github: bool) -> "ReviewerFilter":
        """One login, several with commas, or `all`. Someone whose login is all is `@all`."""
        words = [word.strip() for word in (text or "").split(",") if word.strip()] or [""]
        if any(word.lower() == EVERYONE for word in words):
            if len(words) > 1:
                raise UsageError(f"--reviewer {EVERYONE} stands alone. For that login, write @{EVERYONE}.")
            return cls()
        logins = (
            parse_login(word) if on_github or word in ("", "@") else word.removeprefix("@") for word in words
        )
        return cls(tuple(login for _, login in sorted({login.lower(): login for login in logins}.items())))

    def __str__(self) -> str:
        return ",".join(f"@{one}" if same_login(one, EVERYONE) else one for one in self.logins) or EVERYONE

    @property
    def named(self) -> str:
        """In a sentence."""
        return " and ".join(self.logins) or "the reviewers"

    def wrote(self, comment: Comment) -> bool:
        if not self.logins:
            return not comment.by_bot
        return any(same_login(comment.reviewer, login) for login in self.logins)

    def opened(self, comment: Comment, author: str | None = None) -> bool:
        """Whether it is a top-level comment of theirs, on another's work."""
        return not comment.reply and self.wrote(comment) and not same_login(comment.reviewer, author)

    def comments(self, pull: Pull) -> list[Comment]:
        return [comment for comment in pull.comments if self.opened(comment, pull.author)]


def is_quiet(pull: Pull) -> bool:
    """Whether it has a diff to review, and no person besides its author left a top-level comment."""
    has_diff = any(file.patch for revision in pull.revisions[-1:] for file in revision.files)
    return has_diff and not ReviewerFilter().comments(pull)
