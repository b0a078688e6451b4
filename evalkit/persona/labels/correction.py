"""Estimate what labelling every item would give, from the labels on a first part of the random order."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from evalkit.notices import Notice, Stage
from evalkit.persona.labels.answers import Answers
from evalkit.persona.labels.items import CommentItems, FindingItem, LabelQuestion
from evalkit.persona.labels.judged import JudgedItems
from evalkit.persona.labels.relabelling import Relabelled
from evalkit.persona.records.grades import Worth
from evalkit.persona.records.labels import CorrectedByLabels
from evalkit.persona.records.noise import PullWorth
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import JudgedFinding, Score, Summary
from evalkit.stats.prediction_powered import Outcome, Unit, corrected_count, corrected_rate

LEAST_SAMPLE = 10  # comments, or findings


@dataclass
class Correction:
    """It works out the corrected figures. `notices` then says why any is missing."""

    judged: JudgedItems
    answers: Answers
    relabelled: Relabelled
    summary: Summary  # with the labels applied
    notices: list[Notice] = field(default_factory=list)

    def figures(self) -> CorrectedByLabels | None:
        found = self._recall() | self._grades()
        return CorrectedByLabels.model_validate(found) if found else None

    def _recall(self) -> dict[str, object]:
        answers, summary, scores = self.answers, self.summary, self.relabelled.scores
        if answers.lacks("match") and "match" not in answers.questions:
            return {}
        doubtful = {comment for comment in scores if not answers.is_certain(comment)}
        sample = doubtful.intersection(answers.sample(CommentItems))
        if any(
            score.match is None and (comment.review_error or comment in sample or comment not in doubtful)
            for comment, score in scores.items()
        ):
            return {}  # no label can make up for these failed calls
        if sample == doubtful:
            exact = summary.model_dump(include={"recall", "recall_ci"})
            return exact | {"comments": len(sample)} if summary.substantive else {}
        if not self._is_fair(len(sample), "recall", nouns_of(summary).truth.many, "match", "triage"):
            return {}
        units = [
            Unit(
                comment.pull.stem,
                _matched(self.judged.scores[comment]),
                _matched(score) if comment in sample or comment not in doubtful else None,
                is_certain=comment not in doubtful,
            )
            for comment, score in scores.items()
        ]
        if not (estimate := corrected_rate(units)):
            return {}
        return {"recall": estimate[0], "recall_ci": estimate[1], "comments": len(sample)}

    def _grades(self) -> dict[str, object]:
        if "grade" not in self.answers.questions:
            return {}
        findings, sample = self.relabelled.findings, set(self.answers.sample(FindingItem))
        if any(findings[item].worth == "unknown" for item in sample):
            return {}
        if len(sample) == len(findings):
            names = {"useful_rate", "useful_rate_ci", "noise_per_pr", "noise_per_pr_ci"}
            return self.summary.model_dump(include=names) | {"findings": len(sample)}
        if not self._is_fair(len(sample), "useful rate or noise", "findings", "match", "grade"):
            return {}

        def units(worth: Worth) -> list[Unit]:
            return [
                Unit(
                    item.pull.stem,
                    _is_worth(self.judged.findings[item.candidate], worth),
                    _is_worth(finding, worth) if item in sample else None,
                )
                for item, finding in findings.items()
            ]

        useful_rate, useful_rate_ci = corrected_rate(units("useful")) or (None, None)
        # As in `noise_per_pr`, a PR with a failed review is left out.
        pulls = {stem: PullWorth.of(revisions) for stem, revisions in self.relabelled.revisions.items()}
        over_budget: dict[Hashable, int] = {
            stem: pull.over_budget for stem, pull in pulls.items() if pull.whole
        }
        noisy = [unit for unit in units("noise") if unit.cluster in over_budget]
        is_sampled = any(unit.actual for unit in noisy)
        noise, noise_ci = corrected_count(noisy, over_budget) if is_sampled else (None, None)
        return {
            "useful_rate": useful_rate,
            "useful_rate_ci": useful_rate_ci,
            "noise_per_pr": noise,
            "noise_per_pr_ci": noise_ci,
            "findings": len(sample),
        }

    def _is_fair(self, size: int, figure: str, units: str, *questions: LabelQuestion) -> bool:
        """Return whether a sample of this size can correct a figure. If not, note why."""
        if any(map(self.answers.are_hand_picked, questions)):
            text = (
                f"There is no corrected {figure}: the labels pass over items of the random order, so they "
                "are no fair sample. They still replace the judge's verdicts. Load them in the page of "
                "`evalkit label`, which asks for the missing ones first."
            )
            self.notices.append(Stage.JUDGE.warning("labels_not_random", text))
            return False
        if size < LEAST_SAMPLE:
            text = (
                f"There is no corrected {figure}: that takes labels for the first {LEAST_SAMPLE} {units} of "
                f"the random order, and these cover {size}. Label some more."
            )
            self.notices.append(Stage.JUDGE.note("too_few_labels", text))
        return size >= LEAST_SAMPLE


def _matched(score: Score) -> Outcome | None:
    if score.match is None:
        return None
    return "yes" if score.match else "no" if score.substantive else "left out"


def _is_worth(finding: JudgedFinding, worth: Worth) -> Outcome | None:
    return None if finding.worth == "unknown" else "yes" if finding.worth == worth else "no"
