"""Pair the comments of two runs, or say why that cannot be done."""

import json
import shlex

from evalkit.errors import EvalkitError
from evalkit.models.command.public_name import public_name
from evalkit.persona import upgrade
from evalkit.persona.records.nouns import nouns_of
from evalkit.persona.records.results import RunRecord, Score
from evalkit.persona.records.targets import PullNumber, in_repo
from evalkit.persona.settings import PersonaSettings


def comment_key(score: Score) -> tuple[str, PullNumber | None, int]:
    """Return what identifies a comment in any run: its repository, its PR and its id."""
    return (score.repo or "").lower(), score.pr, score.id


def has_earlier_rules(run: RunRecord, other: RunRecord) -> bool:
    """Return whether both runs had the same judge, and only `run` had it under the first release's rules."""
    judge, others = run.summary.judge, other.summary.judge
    read_alike = run.summary.reviews.judged_characters == other.summary.reviews.judged_characters
    is_earlier = judge.earlier_rules and not others.earlier_rules and not judge.is_same_as(others)
    return is_earlier and public_name(judge.name) == public_name(others.name) and read_alike


def rescoring_command(run: RunRecord, other: RunRecord, folder: str | None) -> str:
    """Return the command that judges `run` as `other` was judged."""
    settings, judge = other.summary.settings or {}, other.summary.judge
    words = [
        "evalkit",
        "judge",
        folder or "FOLDER",
        "--judge-cmd" if settings.get("judge_cmd") else "--judge-model",
    ]
    words += [judge.name, "--review-chars", str(run.summary.reviews.judged_characters)]
    if other.summary.controls.level != PersonaSettings.controls:
        words += ["--controls", other.summary.controls.level]
    if prompts := settings.get("judge_prompts"):
        words += ["--judge-prompts", prompts["name"]]
    for key, value in (settings.get("judge_option") or {}).items():
        text = value["name"] if key == "system" else json.dumps(value) if key == "extra" else value
        words += ["--judge-option", f"{key}={text}"]
    words += [word for text in settings.get("clean", ()) for word in ("--clean", text)]
    if judge.check is None and not (settings.get("judge_cmd") or judge.baseline):
        words.append("--no-check-judge")
    return shlex.join(words)


def paired(a: RunRecord, b: RunRecord) -> list[tuple[Score, Score]]:
    """Return both runs' scores of each comment that is substantive in both.

    Raise an error if the runs differ in their task, judge, comments or triage.
    """
    if a.summary.task != b.summary.task:
        raise EvalkitError(
            f"the runs are of different tasks ({a.summary.task} and {b.summary.task}), and a reviewer "
            "that is shown the line finds far more. Run both with the same --task."
        )
    nouns = nouns_of(b.summary if "bug" in b.summary.origins else a.summary)
    across_rules = has_earlier_rules(a, b) or has_earlier_rules(b, a)
    if not (a.summary.judge.is_same_as(b.summary.judge) or across_rules):
        raise EvalkitError(
            f"the runs have different judges ({a.summary.judge.name} and {b.summary.judge.name}, or another "
            "version, prompt, option or --review-chars). Score both with one judge; their reviews are kept."
        )
    first, second = ({comment_key(score): score for score in run.scores} for run in (a, b))
    # Only findings that exist already can be scored on a comment that has no diff.
    first, second = (
        {key: score for key, score in own.items() if key in other or not score.place or score.place.in_diff}
        for own, other in ((first, second), (second, first))
    )
    keys = first.keys() | second.keys()
    if differing := [key for key in keys if not _same_comment(first.get(key), second.get(key))]:
        one_repo = len({repo for repo, *_ in keys}) == 1
        named = sorted({str(pr) if one_repo else in_repo(repo, pr) for repo, pr, _ in differing})
        named = [*named[:20], "…"] if len(named) > 20 else named
        raise EvalkitError(
            f"the runs cover different {nouns.truth.many} (in {nouns.pull.one} {', '.join(named)}). "
            f"Run both on the same {'dataset' if nouns.has_bugs else 'reviewer'} and {nouns.pull.many}, "
            "prepared at the same time."
        )
    pairs = [(first[key], second[key]) for key in first]
    if not across_rules and any(
        in_a.substantive != in_b.substantive
        and all(score.triaged and not score.labelled for score in (in_a, in_b))
        for in_a, in_b in pairs
    ):
        raise EvalkitError(
            f"the runs differ on which {nouns.truth.many} are {nouns.confirmed}. Run both with the same "
            "EVALKIT_CACHE, which holds the triage, and the same labels in a dataset."
        )
    return [(in_a, in_b) for in_a, in_b in pairs if in_a.substantive and in_b.substantive]


def _same_comment(in_a: Score | None, in_b: Score | None) -> bool:
    if not (in_a and in_b):
        return False
    if in_a.body == in_b.body:
        return True
    if in_a.comment_sha256 and in_b.comment_sha256:
        return in_a.comment_sha256 == in_b.comment_sha256
    return bool(in_a.comment_sha256 or in_b.comment_sha256) and upgrade.is_same_unmarked_comment(in_a, in_b)
