"""What a set of labels decides of a run's items, and what it leaves open."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from evalkit.persona.labels.items import CommentItems, FindingItem, LabelQuestion, RunItems, question_of
from evalkit.persona.labels.label_file import Label
from evalkit.persona.records.results import Score

Unit = TypeVar("Unit", CommentItems, FindingItem)


class Answers:
    """The labels that are for this run. A question that none of them answers is left to the judge."""

    def __init__(
        self, items: RunItems, labels: Mapping[str, Label], judged: Mapping[CommentItems, Score]
    ) -> None:
        self._items, self._judged = items, judged
        # A comment may have had no pair when it was labelled, and have one now.
        known = {*items.order, *(comment.id for comment in items.comments if comment.pairs)}
        self.labels = {id_: label for id_, label in labels.items() if id_ in known}
        self.unused = [id_ for id_ in labels if id_ not in known]
        keys = {key for label in self.labels.values() for key in label.answer}
        self.questions = {"triage" if key == "substantive" else key for key in keys}
        self._unanswered = {id_ for comment in items.comments for id_ in self._unanswered_of(comment)}
        self._unanswered |= {finding.id for finding in items.findings} - self.labels.keys()

    @property
    def left(self) -> int:
        """How many items still need a label."""
        return len(self._unanswered)

    def lacks(self, question: LabelQuestion) -> bool:
        """Return whether any item of this question still needs a label."""
        return any(question_of(id_) == question for id_ in self._unanswered)

    def match(self, item_id: str) -> bool | None:
        return self.labels[item_id].match if item_id in self.labels else None

    def counts(self, comment: CommentItems) -> bool | None:
        """Return whether the labels say that a comment counts. A "no" on any of its pairs decides."""
        ids = (comment.id, *(pair.id for pair in comment.pairs))
        said = {self.labels[id_].substantive for id_ in ids if id_ in self.labels} - {None}
        return all(said) if said else None

    def is_certain(self, comment: CommentItems) -> bool:
        """Return whether no answer to the questions that were labelled could change a comment's outcome."""
        return self._stays_dropped(comment) or not any(map(self._is_asked, comment.ids))

    def is_decided(self, unit: CommentItems | FindingItem) -> bool:
        return not any(map(self._is_open, unit.ids))

    def sample(self, kind: type[Unit]) -> Sequence[Unit]:
        """Return the comments, or the findings, that come before the first undecided one in the order."""
        units = [unit for unit in self._items.shuffled if isinstance(unit, kind)]
        return units[: next((at for at, unit in enumerate(units) if not self.is_decided(unit)), None)]

    def are_hand_picked(self, *questions: LabelQuestion) -> bool:
        """Return whether most labels of these questions come after an item that was passed over.

        Even those before it are then no fair sample, since the gap may be where the judge is wrong.
        """
        order = [id_ for id_ in self._items.order if question_of(id_) in questions]
        gap = next((at for at, id_ in enumerate(order) if self._is_open(id_)), len(order))
        before, after = (sum(id_ in self.labels for id_ in part) for part in (order[:gap], order[gap:]))
        return after > before

    def _is_asked(self, item_id: str) -> bool:
        return question_of(item_id) in self.questions

    def _is_open(self, item_id: str) -> bool:
        return item_id in self._unanswered and self._is_asked(item_id)

    def _stays_dropped(self, comment: CommentItems) -> bool:
        return "triage" not in self.questions and not self._judged[comment].substantive

    def _unanswered_of(self, comment: CommentItems) -> list[str]:
        """Return a comment's items that still matter. None does after its first match. The page agrees."""
        if not comment.pairs:
            return [id_ for id_ in comment.ids if id_ not in self.labels]
        if self.counts(comment) is False or self._stays_dropped(comment):
            return []
        unanswered = []
        for pair in comment.pairs:
            if (match := self.match(pair.id)) is None:
                unanswered.append(pair.id)
            if match and pair.is_near:
                break
        return unanswered
