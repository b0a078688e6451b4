"""The pages beside a report that hold what it has no room for.

Each trait has a page of verdicts. They link to pages of questions, which hold each answer once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalkit.bench.run.evidence import ReasonLine
from evalkit.report.bench.board import Board
from evalkit.report.bench.evidence import Evidence
from evalkit.store.answer_files import is_report
from evalkit.store.files import replacing

FOLDER = "report-pages"
_NAME = re.compile(r"(trait|answers)-\d+\.html")
_PAGE_CHARS = 400_000  # of answers. A question is never split


@dataclass(frozen=True)
class Page:
    name: str
    template: str
    values: dict[str, object]


def annex_pages(board: Board, evidence: Evidence) -> Iterator[Page]:
    by_question: dict[str, list[tuple[int, ReasonLine]]] = defaultdict(list)
    by_trait: dict[str, list[tuple[int, ReasonLine]]] = {trait: [] for trait in board.traits}
    for number, verdict in enumerate(evidence.verdicts):
        by_question[verdict.question].append((number, verdict))
        by_trait[verdict.trait].append((number, verdict))
    places = {}
    for number, questions in enumerate(_batches(by_question, evidence)):
        name = f"answers-{number}.html"
        places.update(dict.fromkeys(questions, name))
        yield Page(name, "bench_answers.html", {"questions": {one: by_question[one] for one in questions}})
    for number, (trait, verdicts) in enumerate(by_trait.items()):
        values: dict[str, object] = {"trait": trait, "verdicts": verdicts, "places": places}
        yield Page(f"trait-{number}.html", "bench_trait.html", values)


def clear_annex(root: Path) -> bool:
    """Remove an earlier report's pages. False if something of the user's is in the way of new ones."""
    folder = root / FOLDER
    if folder.is_symlink() or not folder.is_dir():
        return not (folder.is_symlink() or folder.exists())
    named = [path for path in folder.iterdir() if _NAME.fullmatch(path.name)]
    ours = [path for path in named if path.is_file() and is_report(path)]
    for path in ours:
        path.unlink()
    if ours:
        with suppress(OSError):  # it holds other files too
            folder.rmdir()
    return len(ours) == len(named)


def write_annex_page(root: Path, name: str, html: Iterable[str]) -> None:
    with replacing(root / FOLDER / name) as file:
        file.writelines(html)


def _batches(questions: Iterable[str], evidence: Evidence) -> Iterator[list[str]]:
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
