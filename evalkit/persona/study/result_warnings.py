"""Why a study's table may not be what it seems (warnings), and how to read it (notes)."""

from collections.abc import Iterator

from evalkit.names import listed
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.results import OVERLAP_JUDGED
from evalkit.persona.study.config import Study
from evalkit.persona.study.results import Cell, StudyRecord

_LEAST_KAPPA = 0.4


def cell_name(cell: Cell) -> str:
    return f"{cell.persona} on {cell.model}" if cell.persona else f"{cell.model} alone"


def of_the_file(study: Study) -> Iterator[str]:
    for table, entries in (("models", study.models), ("judges", study.judges)):
        for name, entry in entries.items():
            yield from entry.model.idle_options(f"{table}.{name}")
    for name, entry in study.models.items():
        is_greedy = entry.model.kind in ("llama", "ollama") and not entry.model.options.temperature
        if study.repeats > 1 and is_greedy and "gateway" not in entry.flags:
            yield f"models.{name} is greedy, so its repeats will hardly differ. Give it a temperature."
    idle = ("context",) if study.flags.get("task") == "pr" else ("max_findings", "only_changed")
    for key in study.flags.keys() & idle:
        yield f"{key} has no effect: it is for the other task."


def warnings(record: StudyRecord) -> Iterator[str]:
    for model in dict.fromkeys(cell.model for cell in record.cells):
        if failed := [cell for cell in record.cells if cell.model == model and cell.error]:
            yield (
                f"Calls failed in {listed(list(map(cell_name, failed)))}, which cannot lead until they are "
                f"made. The first: {' '.join((failed[0].error or '').split())[:400]}"
            )
    best = record.cells[0].recall if record.verdict != "none" else 0
    doubted = [cell for cell in record.cells if cell.credible is False and not cell.error]
    if ahead := [cell for cell in doubted if (cell.recall or 0) >= (best or 0)]:
        yield (
            f"Not credible, and so not first: {listed(list(map(cell_name, ahead)))}. Such a recall is not "
            "clearly above the floor or chance. Each one's page says which."
        )
    if record.verdict != "none":
        yield from (f"{cell_name(record.cells[0])}: {text}" for text in record.cells[0].warnings)
    for judge in record.judges:
        own = listed(judge.own_models)
        if judge.favour and judge.favour_ci and judge.favour_ci[0] > 0:
            yield (
                f"The judge {judge.judge} favours its own model ({own}): against the other judges, "
                f"it sees a match {100 * judge.favour:.0f} points more often there than in other models' "
                "reviews. Take it off the panel."
            )
        elif own and judge.favour_ci is None and (record.votes or len(record.judges) == 1):
            yield (
                f"The judge {judge.judge} is also a reviewer ({own}), and models favour their own text. "
                "That can be measured only with another judge and another model."
            )
    if record.kappa is not None and record.kappa < _LEAST_KAPPA:
        yield (
            f"The judges agree little (kappa {record.kappa:.2f}), so the table depends on which of them sit. "
            "Measure each with: evalkit calibrate"
        )


def notes(record: StudyRecord, study: Study, judging: JudgeJob) -> Iterator[str]:
    if all(choice.model.kind == "overlap" for choice in judging.choices):
        yield OVERLAP_JUDGED
    if len(record.judges) % 2 == 0:
        yield "The judges are an even number, and a tied vote is no match."
    if unchecked := [name for name, (_, persona) in study.personas.items() if persona.source_prs is None]:
        yield f"Persona overlap unchecked: no source_prs says which PRs {listed(unchecked)} came from."
    if trusted := [*dict.fromkeys(cell.model for cell in record.cells if cell.isolation == "trusted")]:
        yield f"Run on this machine, with no sandbox: {listed(trusted)}."
    if record.verdict != "none" and len(record.cells) > 2:
        yield "The best of many is partly lucky: expect less of it on new PRs."
