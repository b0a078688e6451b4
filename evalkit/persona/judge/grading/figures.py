"""Work out the useful rate and the noise from graded findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from evalkit.persona.records.grades import USEFUL, GradeCounts, GradeFigures
from evalkit.persona.records.noise import PullWorth
from evalkit.persona.records.results import JudgedFinding, ReviewedRevision
from evalkit.stats.counts import mean_count_interval
from evalkit.stats.proportions import ClusteredSample, bounded_share_interval, clears, share, widest

GradedPulls = Mapping[str, Sequence[ReviewedRevision]]  # by stem


def _findings(graded: GradedPulls) -> list[tuple[JudgedFinding, str]]:
    return [
        (finding, stem) for stem, own in graded.items() for revision in own for finding in revision.findings
    ]


def grade_figures(graded: GradedPulls) -> GradeFigures:
    """Return the figures of a graded run, but for `useful_credible`.

    Noise is that of the PRs whose reviews all succeeded, since a failed review could have made any amount.
    """
    findings = _findings(graded)
    useful = [None if finding.worth == "unknown" else finding.worth == "useful" for finding, _ in findings]
    pulls = [pull for revisions in graded.values() if (pull := PullWorth.of(revisions)).whole]
    noise = [pull.noise for pull in pulls]
    return GradeFigures(
        grades=GradeCounts.model_validate(Counter(finding.grade for finding, _ in findings)),
        useful=useful.count(True),
        useful_rate=share(useful.count(True), len(useful)),
        useful_rate_ci=bounded_share_interval(useful, [stem for _, stem in findings]),
        repeats=sum(finding.repeat for finding, _ in findings),
        noise_per_pr=fmean(noise) if pulls else None,
        noise_per_pr_ci=widest(map(mean_count_interval, (noise, [pull.noise_if_unlucky for pull in pulls]))),
        noise_upper=fmean(pull.noise_upper for pull in pulls) if pulls else None,
        quiet_prs=sum(any(revision.quiet for revision in revisions) for revisions in graded.values()),
    )


def is_useful_credible(graded: GradedPulls, floor: ClusteredSample | None, *, earned_matches: bool) -> bool:
    """Return whether the share of useful findings is clearly above the floor's.

    The floor's findings are only graded. So a match counts here only if the recall has cleared its own
    controls (`earned_matches`), or a judge that matches anything would make any reviewer credible.
    """

    def counts(finding: JudgedFinding) -> bool:
        return finding.worth == "useful" and (earned_matches or finding.grade in USEFUL)

    sample = ClusteredSample.of((counts(finding), stem) for finding, stem in _findings(graded))
    # PRs are the unit, so what happened on one of them may be luck, however many findings it has.
    useful_on = {stem for finding, stem in _findings(graded) if counts(finding)}
    return bool(sample and floor and len(useful_on) > 1 and clears(sample, floor))
