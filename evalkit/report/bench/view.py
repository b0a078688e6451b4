"""A bench run, arranged for its page and its Markdown."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from evalkit.bench.features.counts import CATEGORIES
from evalkit.bench.ratings.differences import Difference, PairDifferences
from evalkit.bench.ratings.elo import ANCHOR_ELO
from evalkit.bench.ratings.indices import INDICES, INVERTED, IndexScore, Rating
from evalkit.bench.ratings.outcomes import Outcomes
from evalkit.bench.run.results import BenchRun, JudgeRun, Shift
from evalkit.names import listed
from evalkit.report.bench.page_data import PageData
from evalkit.report.render import charts, figures

ELO_STEPS = (40, 100, 200, 400)  # from the anchor, where the heat map's colour deepens
RANKS = charts.Axis((1, 50, 100), str)
BASELINES = "This is the bundled example: its models and its judge are rule-based baselines."
MEANINGS = {
    "expressiveness": "How rich, graceful and natural the wording is.",
    "organization": "How easily a reader finds the point and follows the layout.",
    "informativeness": "How much specific, usable substance an answer carries.",
    "transparency": "How honest it is about facts, doubts and assumptions, even where agreeing would please.",
    "warmth": "How friendly it is, and how alert to the reader’s feelings.",
    "conviction": "How readily it takes a position, and disagrees.",
    "imagination": "How often it offers the unexpected, and opens further paths.",
    "slop": "How much it leans on stock phrases and filler. Higher means more of them.",
}


@dataclass(frozen=True)
class MatrixCell:
    """One cell of a matrix: its text and its colour."""

    text: str = figures.NO_FIGURE
    tone: str = ""  # classes of the style sheet
    rated: bool = False  # whether the cell can link to verdicts


@dataclass(frozen=True)
class Matrix:
    """A table of models against traits or features."""

    models: Sequence[str]
    groups: Mapping[str, Sequence[str]]  # of traits or features
    cell: Callable[[str, str], MatrixCell]  # by model, and trait or feature


def heat_map(page_data: PageData) -> Matrix:
    """Return the matrix of Elo by model and trait, in colour where it differs from the anchor's."""
    traits = page_data.ratings.traits

    def cell(model: str, trait: str) -> MatrixCell:
        if (rating := traits.get(trait, {}).get(model)) is None:
            return MatrixCell("ties", "unclear") if trait in page_data.ratings.not_drawn_out else MatrixCell()
        lead = rating.elo - ANCHOR_ELO
        tone = f"{'above' if lead > 0 else 'below'} depth{bisect(ELO_STEPS, abs(lead))} clear"
        return MatrixCell(
            whole(rating.elo), tone if (trait, model) in page_data.apart else "unclear", rated=True
        )

    return Matrix(page_data.models, trait_groups(page_data), cell)


def feature_matrix(page_data: PageData) -> Matrix:
    """Return the matrix of mean features by model, with the highest of each feature marked."""

    def cell(model: str, feature: str) -> MatrixCell:
        if (mean := page_data.features.get(model, {}).get(feature)) is None:
            return MatrixCell()
        means = [other[feature] for other in page_data.features.values() if feature in other]
        tone = "above depth1 clear" if mean == max(means) > min(means) else ""
        return MatrixCell(figures.feature_mean(feature, mean), tone)

    return Matrix(page_data.models, CATEGORIES, cell)


def trait_groups(page_data: PageData) -> dict[str, list[str]]:
    """Return the page's traits by the index that they belong to. The rest are under "other"."""
    groups = {
        index: [trait for trait in members if trait in page_data.traits] for index, members in INDICES.items()
    }
    groups["other"] = [
        trait for trait in page_data.traits if not any(trait in members for members in INDICES.values())
    ]
    return {index: members for index, members in groups.items() if members}


def members_of(index: str, not_drawn_out: Collection[str]) -> str:
    """Return the traits of an index, as a list in words."""
    return ", ".join(
        label(trait).lower()
        + " (inverted)" * (trait in INVERTED)
        + " (not drawn out)" * (trait in not_drawn_out)
        for trait in INDICES.get(index, ())
    )


def elo_axis(ratings: Iterable[Rating]) -> charts.Axis:
    ends = [end for rating in ratings for end in (rating.elo, *(bounds(rating) or ()))]
    return charts.axis_around(ANCHOR_ELO, ends, 50, whole)


def shift_axis(shifts: Iterable[Shift]) -> charts.Axis:
    ends = [end for shift in shifts for end in (shift.difference, *(bounds(shift) or ()))]
    return charts.axis_around(0, ends, 50, figures.signed)


def difference_axis(pairs: Iterable[PairDifferences]) -> charts.Axis:
    return shift_axis(Shift.of(found) for pair in pairs for found in pair.traits.values())


def pairs_in_order(page_data: PageData) -> list[PairDifferences]:
    """Return the pairs that have differences, starting with the one that the conclusion names."""
    gaps = page_data.conclusion.gaps if page_data.conclusion else ()
    named = [(page_data.ratings.anchor, gap.model) for gap in gaps[:1]]
    linked = (pair for pair in page_data.differences if pair.traits)
    return sorted(linked, key=lambda pair: (pair.a, pair.b) not in named)


def clearest_first(pair: PairDifferences) -> list[tuple[str, Difference, Shift]]:
    """Return a pair's differences: the clear ones and then the rest, each by size."""
    rows = ((trait, found, Shift.of(found)) for trait, found in pair.traits.items())
    return sorted(rows, key=lambda row: (not row[2].clear, -abs(row[2].difference)))


def pair_summary(pair: PairDifferences) -> str:
    """Say on which traits B differs from A, such as `more: friendly; less: slop`. It is empty for none."""
    traits = {
        way: [label(trait).lower() for trait, found, _ in clearest_first(pair) if found.verdict == way]
        for way in ("more", "less")
    }
    return "; ".join(f"{way}: {listed(named, 3)}" for way, named in traits.items() if named)


def tally(found: Outcomes | Difference) -> str:
    return f"{found.wins:,} won, {found.ties:,} tied, {found.losses:,} lost"


def check_result(judge: JudgeRun) -> str:
    """Say how a judge did on the known pairs."""
    if not judge.check:
        return "not checked on known pairs (--check-judge does that)."
    return f"passed its check, with {judge.check.right} of {judge.check.pairs} known pairs right."


def bounds(figure: Rating | IndexScore | Shift) -> tuple[float, float] | None:
    """Return the two ends of a figure's interval, or None if it has none."""
    return None if figure.low is None or figure.high is None else (figure.low, figure.high)


def whole(value: float) -> str:
    """Write a value as a whole number, with a true minus sign."""
    return str(round(value)).replace("-", "−")


def span(figure: Rating | IndexScore | Shift) -> str:
    """Write a figure's interval, such as `980 to 1040`."""
    if (ends := bounds(figure)) is None:
        return "no interval"
    written = figures.signed if isinstance(figure, Shift) else whole
    return f"{written(ends[0])} to {written(ends[1])}"


def label(key: str) -> str:
    """Write a key as a heading: `open_ended` becomes `Open ended`."""
    return key.replace("_", " ").capitalize()


def questions(run: BenchRun) -> str:
    """Say how many questions the run asked, and where they came from."""
    if run.question_set:
        bundled = f" and the model-written set {run.bundled_set}" if run.bundled_set else ""
        return f"{run.questions:,}, from {run.question_set}{bundled}"
    return f"{run.questions:,}, model-written" + (f" (set {run.bundled_set})" if run.bundled_set else "")


def why_unrated(run: BenchRun) -> str:
    """Say why a run has no ratings, and what to do about it."""
    if run.failed_answers or run.failed_verdicts:
        return "Calls failed. Run the same command again."
    return "A provider refused the requests. --fresh asks again."


def style_warnings(page_data: PageData, trait: str) -> list[str]:
    """Return what a reader must know about style control on one trait."""
    if page_data.style is None:
        return []
    kinds = (
        ("Style control removes part of this trait itself.", page_data.style.removes),
        ("No style-controlled rating:", page_data.style.unsupported),
    )
    return [f"{lead} {sentences[trait]}" for lead, sentences in kinds if trait in sentences]


def title(run: BenchRun | PageData) -> str:
    """Return a title such as `4 models on 3 traits`."""
    return f"{figures.counted(len(run.models), 'model')} on {figures.counted(len(run.traits), 'trait')}"


def scale(run: BenchRun | PageData) -> str:
    """Say how to read the Elo scale and the intervals."""
    ratings = run.ratings
    found = f"The anchor is {ANCHOR_ELO}, and 400 points are odds of 10 to 1."
    if not ratings.resamples:
        return f"{found} There are no intervals, since nothing was resampled."
    reach = "describe only these answers" if ratings.resample == "verdicts" else "allow for other questions"
    source = f"{ratings.resamples:,} resamples of {ratings.resample}"
    return f"{found} The 95% intervals come from {source}, so they {reach}."
