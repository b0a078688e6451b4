"""Why a study's table may not be what it seems (warnings), and how to read it (notes)."""

from collections.abc import Iterator
from dataclasses import replace

from evalkit.names import listed
from evalkit.notices import Notice, Stage
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import OVERLAP_JUDGED
from evalkit.persona.study.config import Study
from evalkit.persona.study.results import Cell, StudyRecord
from evalkit.persona.study.samples import CellKey, Samples

_LEAST_KAPPA = 0.4


def cell_name(cell: Cell) -> str:
    return f"{cell.persona} on {cell.model}" if cell.persona else f"{cell.model} alone"


def warnings(record: StudyRecord, samples: Samples) -> Iterator[Notice]:
    """Yield the reasons to doubt the ranking."""
    for model in dict.fromkeys(cell.model for cell in record.cells):
        if failed := [cell for cell in record.cells if cell.model == model and cell.error]:
            yield Stage.RESULT.warning(
                "failed_cells",
                f"Calls failed in {listed(list(map(cell_name, failed)))}, which cannot lead until they are "
                f"made. The first: {' '.join((failed[0].error or '').split())[:400]}",
            )
    best = record.cells[0].recall if record.verdict != "none" else 0
    doubted = [cell for cell in record.cells if cell.credible is False and not cell.error]
    if ahead := [cell for cell in doubted if (cell.recall or 0) >= (best or 0)]:
        yield Stage.RESULT.warning(
            "cells_not_credible",
            f"Not credible, and so not first: {listed(list(map(cell_name, ahead)))}. Such a recall is not "
            "clearly above every control. Each one's page says which.",
        )
    if record.verdict != "none":
        yield from _leader_warnings(record.cells[0], samples)
    for judge in record.judges:
        own = listed(judge.own_models)
        if judge.favour and judge.favour_ci and judge.favour_ci[0] > 0:
            yield Stage.RESULT.warning(
                "judge_favours_own",
                f"The judge {judge.judge} favours its own model ({own}): against the other judges, "
                f"it sees a match {100 * judge.favour:.0f} points more often there than in other models' "
                "reviews. Take it off the panel.",
            )
        elif own and judge.favour_ci is None and (record.votes or len(record.judges) == 1):
            yield Stage.RESULT.warning(
                "self_judged",
                f"The judge {judge.judge} is also a reviewer ({own}), and models favour their own text. "
                "That can be measured only with another judge and another model.",
            )
    if record.kappa is not None and record.kappa < _LEAST_KAPPA:
        yield Stage.RESULT.warning(
            "judges_disagree",
            f"The judges agree little (kappa {record.kappa:.2f}), so the table depends on which of them sit. "
            "Measure each with: evalkit calibrate",
        )


def _leader_warnings(leader: Cell, samples: Samples) -> Iterator[Notice]:
    summaries = (sample.summary for sample in samples.cells[CellKey(leader.persona, leader.model)])
    for notice in max(summaries, key=lambda summary: len(summary.warnings)).notices:
        if notice.level == "warning":
            yield replace(notice, about=cell_name(leader))
    if leader.credible is None:
        yield Stage.RESULT.warning(
            "ranked_on_trust",
            'The ranking is on trust: with controls = "none", nothing shows that it was earned.',
        )


def notes(record: StudyRecord, study: Study, judging: JudgeJob) -> Iterator[Notice]:
    """Yield what a reader needs to read the table rightly."""
    pulls = nouns_of(record).pull.many
    if all(judge.is_built_in for judge in judging.judges.values()):
        yield OVERLAP_JUDGED
    if len(record.judges) % 2 == 0:
        yield Stage.RESULT.note("even_panel", "The judges are an even number, and a tied vote is no match.")
    if unchecked := [name for name, (_, persona) in study.personas.items() if persona.source_prs is None]:
        yield Stage.RESULT.note(
            "persona_unchecked",
            f"Persona overlap unchecked: no source_prs says which {pulls} {listed(unchecked)} came from.",
        )
    if trusted := [*dict.fromkeys(cell.model for cell in record.cells if cell.isolation == "trusted")]:
        yield Stage.RESULT.note("not_sandboxed", f"Run on this machine, with no sandbox: {listed(trusted)}.")
    if record.verdict != "none" and len(record.cells) > 2:
        yield Stage.RESULT.note(
            "best_is_lucky", f"The best of many is partly lucky: expect less of it on new {pulls}."
        )
