"""The settings of a persona eval, as its result states them.

A setting is stored as it was given, unless it is named here: a file or a model is stored with its digest.
"""

from pathlib import Path

from evalkit.models.model import Identity
from evalkit.persona.records.jobs import JudgeJob, PostingJob, Prepared, PrepJob, Reviewed, ReviewJob
from evalkit.persona.records.results import Judged
from evalkit.persona.records.targets import in_order
from evalkit.persona.settings import FOR_FINDINGS, REVIEWERS, ReviewSettings, TaskSettings
from evalkit.persona.tasks import TASKS
from evalkit.store.stored_settings import StoredSettings, identified, settings_of


def prep_settings(job: PrepJob, prepared: Prepared) -> StoredSettings:
    """Return the settings that chose and prepared the pull requests."""
    repos = {pull.repo.lower(): pull.repo for pull in prepared.pulls}
    resolved = {
        **{
            name: identified(Path(str(getattr(job.settings, name))).name, prepared.dataset_sha256 or "")
            for name in job.settings.named_sources
        },
        "repo": ",".join(sorted(repos.values())),
        "reviewer": prepared.reviewer,
        "prs": sorted(
            (pull.pr if len(repos) == 1 else f"{pull.repo}#{pull.pr}" for pull in prepared.pulls),
            key=in_order,
        ),
    }
    stored = settings_of(job.settings, resolved)
    return {name: value for name, value in stored.items() if name not in TaskSettings.declarations()}


def review_settings(job: ReviewJob | PostingJob, reviewed: Reviewed) -> StoredSettings:
    """Return the settings under which the reviews were made."""
    settings, model = job.settings, reviewed.model
    if isinstance(job, PostingJob):
        return dict.fromkeys(REVIEWERS) | {
            **{name: getattr(settings, name) for name in ("task", *FOR_FINDINGS)},
            "posted_by": job.posted_by,
            "findings": job.findings and identified(job.findings.name, model.fingerprint),
        }
    persona, prompt, repeat = settings.persona, settings.review_prompt, job.model_settings.repeat
    resolved = {
        **reviewer_setting(model),
        **_tool_settings(settings, model),
        **dict.fromkeys(("posted_by", "findings")),
        **({} if settings.chosen_task.has_findings else dict.fromkeys(FOR_FINDINGS)),
        **({"repeat": repeat} if repeat else {}),
        "persona": persona and identified(persona.name, reviewed.persona_sha256 or ""),
        "review_prompt": prompt and identified(prompt.name, reviewed.prompt_sha256),
        "sandbox": model.sandbox,
        "review_option": job.model.options.stored,
        "gateway": model.gateway and identified(model.gateway.name, model.gateway.fingerprint),
        "gateway_calls": model.gateway_calls,
        "gateway_option": job.model.gateway and job.model.gateway.options.stored,
    }
    return settings_of(settings, resolved)


def _tool_settings(settings: ReviewSettings, model: Identity) -> StoredSettings:
    """Return the settings of a --tool. A shared file keeps only the digest of its arguments."""
    if not (tool := model.tool):
        return {"tool_arg": ()}
    return {
        "tool": identified(settings.tool, tool.preset_sha256),
        "tool_version": tool.version,
        "tool_arg_sha256": tool.args_sha256,
    }


def judge_settings(job: JudgeJob, judged: Judged) -> StoredSettings:
    """Return the settings under which the reviews were judged."""
    judge, model = judged.summary.judge, job.sole_judge
    prompts, calibration = job.settings.judge_prompts, job.settings.calibration
    named, is_command = identified(judge.name, judge.fingerprint), model and model.is_command
    resolved = {
        "judge_cmd": named if is_command else None,
        "judge_model": None if is_command else named,
        "judge_option": model and model.options.stored,
        "judge_prompts": prompts and identified(prompts.name, judge.fingerprint),
        "check_judge": job.checks_any,
        "grade": bool(judge.grader) if TASKS[judged.summary.task].has_findings else None,
        "calibration": calibration and identified(calibration.name, judged.calibration_sha256 or ""),
    }
    return settings_of(job.settings, resolved)


def reviewer_setting(model: Identity) -> StoredSettings:
    """Return the settings that can name a reviewer, with this model under the one that named it."""
    if model.tool:
        return dict.fromkeys(REVIEWERS) | {"tool": identified(model.tool.name, model.tool.preset_sha256)}
    by_name = (not model.gateway and model.isolation == "brokered") or model.name.startswith("llama:")
    key = "broker_cmd" if model.isolation == "trusted" else "review_model" if by_name else "review_cmd"
    own = model.details.get("command", model.fingerprint)  # an agent's model is another setting
    return dict.fromkeys(REVIEWERS) | {key: identified(model.name, own)}
