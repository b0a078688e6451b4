"""Reading a persona eval's stored files. What an earlier release wrote is brought into today's shape here.

No other module knows an earlier shape. Each upgrade changes a file's JSON in place, before it is validated,
and leaves today's files as they are. `tests/frozen/` has files of each release.
"""

from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from evalkit.errors import EvalkitError
from evalkit.models.model import Identity
from evalkit.notices import Notice, NoticeLevel, Stage
from evalkit.persona.records.calibration import Calibration
from evalkit.persona.records.receipt import ReviewReceipt
from evalkit.persona.records.results import (
    EXAMPLE_REVIEWER,
    NOT_CREDIBLE,
    OVERLAP_JUDGED,
    RunRecord,
    Score,
    Summary,
)
from evalkit.persona.stored_settings import reviewer_setting
from evalkit.store import receipt as sealed
from evalkit.store.records import read_json
from evalkit.store.run_folder import RunFolder
from evalkit.store.stored_settings import identified

Json = dict[str, Any]

# Notices once had no codes. These are the openings of the sentences whose codes are looked for.
_OLD_SENTENCES = {
    "Not credible:": (NOT_CREDIBLE, Stage.JUDGE),
    "The judge is overlap,": (OVERLAP_JUDGED.code, Stage.JUDGE),
    "The reviewer is the example's,": (EXAMPLE_REVIEWER.code, Stage.REVIEW),
}
_LEAST_LIKENESS = 0.6  # of one comment that was scrubbed in two ways


def read_run(folder: Path) -> RunRecord:
    """Read the record of the persona eval in this folder."""
    if (kind := RunFolder(folder).header().kind) == "study":
        runs = sorted(str(path.parent) for path in folder.glob("runs/*/run.json"))
        raise EvalkitError(
            f"{folder} is a study of several reviewers. Name one of its runs: {', '.join(runs[:20])}"
        )
    if kind != "persona":
        raise EvalkitError(f"{folder} is not a run of persona-eval. Name a folder that persona-eval wrote.")
    return read_record(RunFolder(folder).record)


def read_record(path: Path) -> RunRecord:
    """Read a file that holds the record of a persona eval."""
    return read_json(path, RunRecord, own=True, upgrade=_upgrade_run)


def read_receipt(path: Path) -> ReviewReceipt:
    """Read the receipt of one PR's reviews, and check its seal."""
    return sealed.read_receipt(path, ReviewReceipt, _upgrade_receipt)


def upgrade_baseline(baseline: Json) -> None:
    _upgrade_summary(baseline["summary"])


def upgrade_study(study: Json) -> None:
    _upgrade_notices(study)


def may_be_of_earlier_rules(calibration: Calibration) -> bool:
    """Whether a calibration is so old that its fingerprint may be of prompts that no longer exist."""
    return not calibration.questions


def has_no_comment_digests(summary: Summary) -> bool:
    """Whether a run is the first release's, which kept only a comment's text as that release scrubbed it.

    A baseline of such a run can know its comments again only by their reviewer, PRs and ids.
    """
    return summary.judge.earlier_rules and "context" not in (summary.settings or {})


def is_same_unmarked_comment(one: Score, other: Score) -> bool:
    """Whether two differing texts are one comment, where the first release kept no digest of it.

    That release also scrubbed some words that now stay.
    """
    if one.url and other.url:
        return one.url == other.url
    return (
        SequenceMatcher(None, one.body[:2000], other.body[:2000], autojunk=False).ratio() >= _LEAST_LIKENESS
    )


def _upgrade_run(run: Json) -> None:
    summary = run["summary"]
    _upgrade_summary(summary)
    for receipt in run["receipts"]:
        _upgrade_receipt(receipt)
    # The first release named the repository only at the top, and stored no settings.
    for line in (*run["scores"], *summary["per_pr"]):
        line["repo"] = line.get("repo") or run["repo"]
    summary["settings"] = summary.get("settings") or _settings_shown_by(run)


def _settings_shown_by(run: Json) -> Json:
    summary, persona = run["summary"], run["persona"]
    model = summary["model"] and Identity.model_validate(summary["model"])
    return {
        "task": "hunk",
        "persona": persona and identified(persona["name"], persona["sha256"]),
        **(reviewer_setting(model) | {"sandbox": model.sandbox} if model else {}),
        "review_chars": summary["reviews"]["judged_characters"],
        "controls": summary["controls"]["level"],
    }


def _upgrade_receipt(receipt: Json) -> None:
    """Name the task, which earlier receipts showed only by whether they had a budget of findings."""
    receipt.setdefault("task", "pr" if receipt.get("budget") else "hunk")


def _upgrade_summary(summary: Json) -> None:
    figures = ("matched", "substantive", "recall", "recall_ci")
    summary.setdefault("by_origin", {"comment": {name: summary[name] for name in figures}})
    summary["reviews"].setdefault("read_characters", summary["reviews"]["judged_characters"])
    if "notices" not in summary:
        summary["judge"]["earlier_rules"] = _had_first_rules(summary)
        _upgrade_notices(summary)


def _had_first_rules(summary: Json) -> bool:
    """Whether the judge had the first release's rules.

    The second release stored what its judge's fingerprint would have been under them. That equals the real
    one where an old calibration had selected them, but also for a panel and for the user's own prompts.
    """
    judge = summary["judge"]
    if not (first := judge.get("first_fingerprint")):
        return True
    has_own_prompts = (summary.get("settings") or {}).get("judge_prompts")
    return first == judge["fingerprint"] and not (has_own_prompts or judge["name"].startswith("a vote of "))


def _upgrade_notices(result: Json) -> None:
    if "notices" not in result:
        result["notices"] = [
            *(_notice(text, "warning") for text in result["warnings"]),
            *(_notice(text, "note") for text in result["notes"]),
        ]


def _notice(text: str, level: NoticeLevel) -> Json:
    known = (found for opening, found in _OLD_SENTENCES.items() if text.startswith(opening))
    code, stage = next(known, ("uncoded", Stage.RESULT))
    return vars(Notice(code, stage, level, text))
