"""The gate of a comparison: whether run B may take the place of run A."""

from dataclasses import dataclass
from numbers import Real

from evalkit.errors import EvalkitError, GateError, IncompleteError, UsageError
from evalkit.notices import Stage
from evalkit.persona.compare.comparison import Comparison, PrecisionChange
from evalkit.persona.compare.grades import GradedChange
from evalkit.persona.records.nouns import Nouns, nouns_of


@dataclass(frozen=True)
class ComparisonGate:
    """The user's --fail-if-worse and --tolerance."""

    fail_if_worse: bool = False
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None and not (isinstance(self.tolerance, Real) and 0 <= self.tolerance <= 1):
            raise UsageError(f"--tolerance is {self.tolerance}. Give a share from 0 to 1, such as 0.05.")

    def applied(self, comparison: Comparison) -> Comparison:
        """Return the comparison with the warnings about the gate itself."""
        if self.tolerance is not None and not self.fail_if_worse:
            text = "--tolerance has no effect without --fail-if-worse."
            return comparison.adding(Stage.SETTINGS.warning("no_effect", text))
        if self.fail_if_worse and comparison.b.credible is None:
            text = "--fail-if-worse takes B's recall on trust: B has no controls to show that it was earned."
            return comparison.adding(Stage.SETTINGS.warning("gate_on_trust", text))
        return comparison

    def shortfall(self, comparison: Comparison, names: tuple[str, str] = ("A", "B")) -> EvalkitError | None:
        """Return why the comparison does not end with exit 0, if it does not. `names` are the two runs'."""
        nouns = nouns_of(comparison)
        if comparison.unscored:
            return IncompleteError(
                f"{comparison.unscored} {nouns.truth.many} are unscored. Run each evaluation again to retry "
                "their calls."
            )
        if comparison.precision and comparison.precision.unscored:
            return IncompleteError(
                f"{comparison.precision.unscored} findings are unscored. Run each evaluation again to retry."
            )
        if comparison.useful_rate and comparison.useful_rate.ungraded:
            return IncompleteError(
                f"{comparison.useful_rate.ungraded} findings are ungraded. Run each evaluation again."
            )
        if comparison.useful_rate and (failed := comparison.useful_rate.failed_reviews):
            return IncompleteError(
                f"{failed} reviews failed, so the noise is unknown. Run each evaluation again."
            )
        if not self.fail_if_worse:
            return None
        if not comparison.substantive and comparison.useful_rate:
            return self._on_grades_alone(names, comparison, comparison.useful_rate)
        if not comparison.substantive:
            return GateError(
                f"there is nothing to hold to --fail-if-worse: no {nouns.truth.one} is {nouns.confirmed} "
                "in both."
            )
        if comparison.b.credible is False:
            return GateError(f"{names[1]} is not credible, so it passes no gate. Its warnings say why.")
        if comparison.a.matched and not comparison.b.matched:
            return GateError(
                f"{names[1]} matched no {nouns.truth.one}, where {names[0]} matched {comparison.a.matched:,}."
            )
        on_recall = self._drop(names, comparison, "", f"the {nouns.truth.many} that it lost", nouns)
        # A gain on the comments must not hide a shown loss on the bugs, nor the other way round.
        for origin, change in comparison.by_origin.items():
            if not on_recall and self.tolerance is None and change.verdict == "worse":
                return GateError(
                    f"{names[1]} is worse than {names[0]} on the {origin}s. See those that it lost."
                )
        precision = comparison.precision
        if on_recall or not precision or precision.difference is None:  # no findings: recall decides
            return on_recall
        on_precision = self._drop(names, precision, " in precision", "its unmatched findings", nouns)
        return on_precision or self._worse_grades(names, comparison)

    def _on_grades_alone(
        self, names: tuple[str, str], comparison: Comparison, useful: GradedChange
    ) -> GateError | None:
        """Return the error, if any, for two graded runs that have no comment or bug in common."""
        if not comparison.b.useful or comparison.b.useful_credible is False:
            return GateError(f"{names[1]} has no credible useful rate, so it passes no gate.")
        nouns = nouns_of(comparison)
        dropped = useful.difference is not None and self._drop(
            names, useful, " in its useful rate", "its findings", nouns
        )
        return dropped or self._worse_grades(names, comparison)

    def _worse_grades(self, names: tuple[str, str], comparison: Comparison) -> GateError | None:
        """Return the error for a shown rise in the noise, or a shown drop in the useful rate."""
        (a, b), useful, noise = names, comparison.useful_rate, comparison.noise_per_pr
        if noise and noise.verdict == "worse":
            return GateError(f"{b} makes more noise than {a}. Its report lists the findings by grade.")
        if useful and useful.verdict == "worse" and -(useful.difference or 0) > (self.tolerance or 0):
            return GateError(f"{b} has a lower useful rate than {a}. Its report lists the findings by grade.")
        return None

    def _drop(
        self,
        names: tuple[str, str],
        change: Comparison | PrecisionChange | GradedChange,
        measure: str,
        evidence: str,
        nouns: Nouns,
    ) -> GateError | None:
        """Return the error for a drop in one measure: a shown one, or one that may exceed the tolerance."""
        (a, b), interval = names, change.difference_ci
        if self.tolerance is None:
            worse = change.verdict == "worse"
            return GateError(f"{b} is worse than {a}{measure}. See {evidence}.") if worse else None
        if interval and interval[0] >= -self.tolerance:
            return None
        lowest = (
            f"it may be {-100 * interval[0]:.1f}" if interval else f"one {nouns.pull.one} gives no interval"
        )
        return GateError(
            f"a drop of more than {100 * self.tolerance:g} points{measure} from {a} to {b} is not ruled out: "
            f"{lowest}. See {evidence}, or {nouns.add_more}."
        )
