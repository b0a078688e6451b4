"""What each task does in the review zone."""

from collections.abc import Callable
from string import Template
from typing import Protocol

from evalkit.models.runner import Runner
from evalkit.persona.records.frozen_reviews import FrozenReviews
from evalkit.persona.records.jobs import ReviewJob
from evalkit.persona.review.framing import Framing
from evalkit.persona.review.hunks.task import HunkTask
from evalkit.persona.review.whole.task import WholeTask
from evalkit.persona.tasks import HUNKS, WHOLE_PULLS, Task


class ReviewTask(Protocol):
    """A task's part in the review zone, for one job. Making it reads and checks every blind file."""

    template: Template  # the prompt, before it is filled in

    def reviewed(self, framing: Framing, runner: Runner) -> list[FrozenReviews]:
        """Have the model review the job's PRs, and return each one's reviews."""

    def made_up_answer(self, mark: str) -> str:
        """Return the costliest likely answer, for a dry run. `mark` makes it unlike any other."""

    @property
    def usual_answer_chars(self) -> int:
        """A guess at the length of an answer, for a dry run."""


REVIEW_TASKS: dict[Task, Callable[[ReviewJob], ReviewTask]] = {HUNKS: HunkTask, WHOLE_PULLS: WholeTask}
