"""The settings of a persona eval, as a result states them."""

from evalkit.models.model import Identity
from evalkit.persona.records.jobs import JudgeJob, PostingJob, Prepared, Reviewed, ReviewJob
from evalkit.persona.records.results import Judged, RunRecord
from evalkit.persona.settings import REVIEWERS, PersonaSettings
from evalkit.store.stored_settings import StoredSettings, identified, settings_of

_OF_MODELS = ("sandbox", "gpu", "memory", "timeout", "context_tokens", "review_chars", "controls", "clean")


def review_settings(spec: PersonaSettings, job: ReviewJob | PostingJob, reviewed: Reviewed) -> StoredSettings:
    resolved = {
        "task": "pr" if job.budget else "hunk",
        "posted_by": spec.posted_by,
        "findings": spec.findings and identified(spec.findings.name, reviewed.model.fingerprint),
        **(dict(job.budget) if job.budget else {"max_findings": None, "only_changed": None}),
    }
    if isinstance(job, PostingJob):
        return dict.fromkeys(REVIEWERS) | resolved
    resolved |= {
        "persona": job.persona and identified(job.persona.name, reviewed.persona_sha256 or ""),
        **_model(reviewed.model),
        "review_prompt": job.prompt and identified(job.prompt.name, reviewed.prompt_sha256),
        "sandbox": reviewed.model.sandbox,
        "review_option": job.model.options.stored,
        "max_tokens": job.max_tokens,
        "context_chars": job.context_chars,
        "tree": job.tree,
        **({"repeat": job.settings.repeat} if job.settings.repeat else {}),
        "gateway": (gateway := reviewed.model.gateway) and identified(gateway.name, gateway.fingerprint),
        "gateway_calls": reviewed.model.gateway_calls,
        "gateway_option": job.model.gateway and job.model.gateway.options.stored,
    }
    return settings_of(spec, resolved, among=(*_OF_MODELS, "image", "mount", "temperature"))


def judge_settings(spec: PersonaSettings, job: JudgeJob, judged: Judged) -> StoredSettings:
    judge = judged.summary.judge
    named, folder = identified(judge.name, judge.fingerprint), job.judge.prompts
    is_command = job.judge.model.is_command and not job.panel
    resolved = {
        "judge_cmd": named if is_command else None,
        "judge_model": None if is_command else named,
        "judge_option": None if job.panel else job.judge.model.options.stored,
        "judge_prompts": folder and identified(folder.name, judge.fingerprint),
        "check_judge": job.checks_judge,
        "calibration": job.calibration and identified(job.calibration.name, judged.calibration_sha256 or ""),
    }
    return settings_of(spec, resolved, among=_OF_MODELS)


def source_settings(spec: PersonaSettings, prepared: Prepared) -> StoredSettings:
    repos = {pull.repo.lower(): pull.repo for pull in prepared.pulls}
    resolved = {
        "dataset": spec.dataset and identified(spec.dataset.name, prepared.dataset_sha256 or ""),
        "repo": ",".join(sorted(repos.values())),
        "reviewer": prepared.reviewer,
        "prs": sorted(pull.pr if len(repos) == 1 else f"{pull.repo}#{pull.pr}" for pull in prepared.pulls),
    }
    return settings_of(spec, resolved, among=("context",))


def known_settings(run: RunRecord) -> StoredSettings:
    """The first release stored none, but its records show some."""
    summary = run.summary
    return summary.settings or {
        "task": "hunk",
        "persona": run.persona and identified(run.persona.name, run.persona.sha256),
        **(_model(summary.model) | {"sandbox": summary.model.sandbox} if summary.model else {}),
        "review_chars": summary.reviews.judged_characters,
        "controls": summary.controls.level,
    }


def _model(model: Identity) -> StoredSettings:
    by_name = (not model.gateway and model.isolation == "brokered") or model.name.startswith("llama:")
    key = "broker_cmd" if model.isolation == "trusted" else "review_model" if by_name else "review_cmd"
    own = model.details.get("command", model.fingerprint)  # an agent's model is another setting
    return dict.fromkeys(REVIEWERS) | {key: identified(model.name, own)}
