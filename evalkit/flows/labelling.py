"""`evalkit label` and `evalkit judge --labels`: a run's items to label, and its result with labels."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalkit.errors import EvalkitError
from evalkit.flows.rescoring import frozen_pulls, rescore
from evalkit.models.usage import CallCounts
from evalkit.notices import Notice, Stage
from evalkit.persona.compare.history import enter, remember_run
from evalkit.persona.judge.tasks import JUDGE_TASKS
from evalkit.persona.judge.verify import receipt_for
from evalkit.persona.labels.items import RunItems
from evalkit.persona.labels.label_file import read_labels
from evalkit.persona.labels.result import with_labels
from evalkit.persona.labels.texts import ItemsToLabel, ItemTexts
from evalkit.persona.records.jobs import JudgeJob
from evalkit.persona.records.layout import PersonaFolder, findings_of
from evalkit.persona.records.restoring import real_names_in
from evalkit.persona.records.results import RunRecord
from evalkit.persona.settings import ScoringSettings
from evalkit.persona.tasks import TASKS
from evalkit.persona.upgrade import read_record, read_run
from evalkit.report.pages import label_page, write_report
from evalkit.store import home
from evalkit.store.answer_files import is_report
from evalkit.store.files import write_text
from evalkit.store.history import find_run
from evalkit.store.locks import folder_lock
from evalkit.store.records import write_json, write_jsonl
from evalkit.store.run_folder import holds_something


def write_label_page(run: str, out: Path | None = None) -> ItemsToLabel:
    """Write the page on which a run's items are labelled, and return those items."""
    folder = PersonaFolder(find_run(run))
    if folder.root.parent == home.history():
        raise EvalkitError(
            f"the history keeps no reviews, so {run} cannot be labelled. Name the run's folder."
        )
    record, page = read_run(folder.root), out or folder.label_page
    if holds_something(page) and not (page.is_file() and is_report(page)):
        raise EvalkitError(f"{page} exists, and is no page of evalkit's. Move it, or pass another --out.")
    items = _items(folder, record)
    if not items.order:
        raise EvalkitError(f"{run} has nothing to label: every review was clean or failed. Use another run.")
    names = real_names_in(folder.manifest(receipt.stem) for receipt in record.receipts)
    texts = ItemTexts(items, names, record.summary.reviews.read_characters)
    write_text(page, label_page(record.repo, texts, folder.root))
    return ItemsToLabel(
        run=record.id,
        page=page,
        items=tuple(item for item in texts.items if item.question != "triage"),
        triage=tuple(item for item in texts.items if item.question == "triage"),
    )


def apply_labels(
    root: Path, file: Path, job: JudgeJob | None = None, notices: Sequence[Notice] = ()
) -> RunRecord:
    """Give a run's folder its result with these labels, in place of any earlier ones.

    With a `job`, the run is first judged again. Without one, its stored verdicts serve and no call is made.
    """
    labels, folder = read_labels(file), PersonaFolder(root)
    if job:
        rescore(root, job, notices)
    folder.require_ours()
    with folder_lock(root, whole_run=True):
        folder.require_finished()
        judged = _without_labels(folder)
        items = _items(folder, judged)
        record = with_labels(judged, items, labels, file)
        summary = record.summary
        if summary.calls and not job:
            reused = CallCounts(reused=summary.calls.made + summary.calls.reused)
            summary = summary.replace(calls=reused).adding(*notices)
        if folder.truths.is_symlink():  # a study's runs share their truth
            text = "This run's study still goes by the judge. Use evalkit compare on its labelled runs."
            summary = summary.adding(Stage.RESULT.warning("study_unlabelled", text))
        remember_run(judged)
        write_json(folder.unlabelled_record, judged)
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        record = enter(record.replace(created=now, summary=summary))
        _write_scores(folder, items, record)
        write_json(folder.record, record)
        write_report(root, record)
    return record


def _items(folder: PersonaFolder, record: RunRecord) -> RunItems:
    receipts = {files: receipt_for(files) for files in frozen_pulls(folder, record)}
    settings = ScoringSettings(clean=tuple((record.settings or {}).get("clean", ())))
    return RunItems(JUDGE_TASKS[TASKS[record.summary.task]].verify(receipts, settings))


def _without_labels(folder: PersonaFolder) -> RunRecord:
    """Return the folder's run with its judge's verdicts alone."""
    record = read_run(folder.root)
    if not (labels := record.summary.labels):
        return record
    for path in (folder.unlabelled_record, PersonaFolder(home.history() / labels.judged_run).record):
        if path.is_file() and (judged := read_record(path)).id == labels.judged_run:
            return judged
    raise EvalkitError(
        f"{folder.unlabelled_record} is gone, and the judge's own verdicts with it. Name the judge again, "
        "with --judge-model or --judge-cmd; finished calls are kept."
    )


def _write_scores(folder: PersonaFolder, items: RunItems, record: RunRecord) -> None:
    scores = iter(record.scores)
    revisions = defaultdict(list)
    for revision in record.revisions:
        revisions[revision.repo, revision.pr].append(revision)
    for pull in items.pulls:
        write_jsonl(pull.files.scores, [next(scores) for _ in pull.items])
        if TASKS[record.summary.task].has_findings:
            write_jsonl(findings_of(pull.files.scores), revisions[pull.repo, pull.pr])
