"""The pages beside a report that hold what it has no room for.

Each trait has a page of verdicts. They link to pages of questions, which hold each answer once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evalkit.bench.run.results import ReasonLine
from evalkit.report.bench.evidence import VerdictEvidence
from evalkit.report.bench.page_data import PageData

_PAGE_CHARS = 400_000  # of questions and answers on one page. A question is never split


@dataclass(frozen=True)
class LinkedPage:
    """A page to write beside the report: its file name, its template and the template's values."""

    name: str
    template: str
    values: dict[str, object]


def linked_pages(page_data: PageData, evidence: VerdictEvidence) -> Iterator[LinkedPage]:
    """Yield the pages of answers, and then a page of verdicts for each trait."""
    by_question: dict[str, list[tuple[int, ReasonLine]]] = defaultdict(list)
    by_trait: dict[str, list[tuple[int, ReasonLine]]] = {trait: [] for trait in page_data.traits}
    for number, verdict in enumerate(evidence.verdicts):
        by_question[verdict.question].append((number, verdict))
        by_trait[verdict.trait].append((number, verdict))
    places = {}
    for number, questions in enumerate(_batches(by_question, evidence)):
        name = f"answers-{number}.html"
        places.update(dict.fromkeys(questions, name))
        yield LinkedPage(
            name, "bench_answers.html", {"questions": {id_: by_question[id_] for id_ in questions}}
        )
    for number, (trait, verdicts) in enumerate(by_trait.items()):
        values: dict[str, object] = {"trait": trait, "verdicts": verdicts, "places": places}
        yield LinkedPage(f"trait-{number}.html", "bench_trait.html", values)


def _batches(questions: Iterable[str], evidence: VerdictEvidence) -> Iterator[list[str]]:
    """Split the questions into groups that each fill about one page."""
    sizes = Counter({question: len(text) for question, text in evidence.questions.items()})
    for (_, question), answer in evidence.answers.items():
        sizes[question] += len(answer)
    batch: list[str] = []
    size = 0
    for question in questions:
        if batch and size + sizes[question] > _PAGE_CHARS:
            yield batch
            batch, size = [], 0
        batch.append(question)
        size += sizes[question]
    if batch:
        yield batch
