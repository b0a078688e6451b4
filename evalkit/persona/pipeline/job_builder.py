"""From a spec to each zone's job, and the settings that none of them will use."""

from dataclasses import replace

from evalkit.errors import UsageError
from evalkit.isolation.sandbox import TREE
from evalkit.models.model import ModelSettings
from evalkit.models.options import ModelOptions
from evalkit.models.spec import ModelSpec, parse_command, parse_model
from evalkit.persona import example
from evalkit.persona.records.findings import FindingLimits
from evalkit.persona.records.jobs import (
    JudgeChoice,
    JudgeJob,
    PostingJob,
    PrepJob,
    Purpose,
    ReviewJob,
    Selection,
)
from evalkit.persona.records.targets import PullId, parse_pull_list, parse_pulls, parse_repository, repo_path
from evalkit.persona.settings import HUNK_CONTEXT_CHARS, REVIEWERS, PersonaSettings
from evalkit.persona.sources.reviewer_filter import EVERYONE, ReviewerFilter, same_bot
from evalkit.settings import flag

JUDGES = ("judge_cmd", "judge_model")
GATES = ("min_recall", "min_precision", "max_false_alarms")

_DEMO_TOKENS = {"hunk": 48, "pr": 400}  # llama:demo repeats itself until it is stopped


def is_bundled(spec: PersonaSettings) -> bool:
    """Whether the pull requests are the example's."""
    return spec.example and not (spec.repo or spec.dataset)


def selection(spec: PersonaSettings) -> Selection:
    if spec.prs is not None and spec.last:
        raise UsageError("--prs and --last both choose the PRs. Keep one.")
    if spec.dataset:
        repos = [repo_path(repo) for repo in (spec.repo or "").split(",") if repo.strip()]
        if spec.org:
            repos = [repo if "/" in repo else f"{spec.org}/{repo}" for repo in repos] or [spec.org]
        pulls = [] if spec.prs is None else parse_pull_list(spec.prs)
        return Selection(
            dataset=spec.dataset,
            github_url=spec.github_url,  # for its trees
            repos=tuple(repos),
            reviewer=str(ReviewerFilter.parse(spec.reviewer or EVERYONE, on_github=False)),
            prs=tuple(PullId(repo, number) if repo else number for repo, number in pulls),
            last=spec.last,
        )
    repository = None if is_bundled(spec) else parse_repository(spec.org, spec.repo)
    return Selection(
        repository=repository,
        github_url=spec.github_url,
        reviewer=str(ReviewerFilter.parse(spec.reviewer, on_github=True))
        if repository and spec.reviewer
        else None,
        prs=() if spec.prs is None else tuple(parse_pulls(spec.prs, repository)),
        last=spec.last,
    )


def whole_selection(spec: PersonaSettings) -> Selection:
    """GitHub is too large to take all of."""
    chosen = selection(replace(spec, reviewer=EVERYONE) if spec.is_posted and not spec.reviewer else spec)
    if chosen.repository and not chosen.reviewer:
        raise UsageError(
            "no reviewer is named. Pass --reviewer (or set REVIEWER); see: "
            f"evalkit persona reviewers --repo {chosen.repository}"
        )
    if chosen.repository and not (chosen.prs or chosen.last):
        raise UsageError('no pull request is named. Pass --prs "1201 1207", or --last 10.')
    return chosen


def prep_job(spec: PersonaSettings) -> PrepJob:
    chosen, whole = whole_selection(spec), spec.resolved_task == "pr"
    if is_bundled(spec) and whole:
        chosen = chosen.replace(dataset=example.DATASET, reviewer=example.REVIEWER)
    option = "gateway_option" if spec.gateway else "review_option"
    system = ModelOptions.parse(getattr(spec, option), flag(option)).system
    if (tree := wants_tree(spec)) and is_bundled(spec):
        raise UsageError("the example has no repository, so it has no --tree. Name a --dataset or --repo.")
    persona = spec.persona or (example.persona("careful") if spec.example else None)
    return PrepJob(
        **dict(chosen),
        purpose=Purpose(task=spec.resolved_task, posted=spec.is_posted, posted_by=_poster(spec)),
        outdir=spec.outdir,
        example=is_bundled(spec) and not whole,
        context="pr" if whole else spec.context,
        persona=None if spec.is_posted else persona,
        system=None if spec.is_posted else system and system.text,
        review_prompt=None if spec.is_posted else spec.review_prompt,
        refresh=spec.refresh,
        tree=tree,
        clones=spec.clone if tree else (),
    )


def wants_tree(spec: PersonaSettings) -> bool:
    """Only a command can read one."""
    model = _named_model(spec, REVIEWERS) if spec.tree else None
    return spec.tree and not spec.is_posted and (model is None or model.is_command)


def _poster(spec: PersonaSettings) -> str | None:
    if spec.posted_by is None:
        return None
    if not (login := spec.posted_by.strip().removeprefix("@")) or "," in login:
        raise UsageError("--posted-by takes one login. See the bots in: evalkit persona reviewers")
    if any(
        same_bot(login, one)
        for one in ReviewerFilter.parse(spec.reviewer or EVERYONE, on_github=False).logins
    ):
        raise UsageError(f"{login} would be scored against its own comments. Name others with --reviewer.")
    return login


def _budget(spec: PersonaSettings) -> FindingLimits:
    return FindingLimits(max_findings=spec.max_findings, only_changed=spec.only_changed)


def posting_job(spec: PersonaSettings) -> PostingJob:
    """With no PRs yet."""
    if len(given := spec.chosen("posted_by", "findings", *REVIEWERS)) > 1:
        raise UsageError(f"{' and '.join(map(flag, given))} each say whose findings to score. Keep one.")
    if spec.task == "hunk":
        raise UsageError(f"{flag(given[0])} scores findings on whole pull requests. Leave out --task hunk.")
    return PostingJob(
        outdir=spec.outdir, posted_by=_poster(spec), findings=spec.findings, budget=_budget(spec)
    )


def _named_model(spec: PersonaSettings, names: tuple[str, ...]) -> ModelSpec | None:
    given = spec.chosen(*names)
    if len(given) > 1:
        raise UsageError(f"{' and '.join(map(flag, given))} each name a model. Keep one.")
    if not given:
        return None
    text = getattr(spec, given[0])
    model = parse_model(text) if given[0].endswith("model") else parse_command(text)
    role = "judge_option" if names == JUDGES else "review_option"
    model = model.with_options(ModelOptions.parse(getattr(spec, role), flag(role)))
    on_host = given[0] == "broker_cmd" and model.kind == "command"
    return model.replace(kind="broker") if on_host else model


def _with_gateway(spec: PersonaSettings, model: ModelSpec) -> ModelSpec:
    if spec.gateway is None:
        return model
    if model.kind != "command":
        raise UsageError("--gateway serves a command in the sandbox. Name the agent with --review-cmd.")
    if (gateway := parse_model(spec.gateway)).kind == "overlap":
        raise UsageError("overlap only judges. Name a model for --gateway.")
    options = ModelOptions.parse(spec.gateway_option, "--gateway-option")
    if gateway.name == "llama:demo" and not options.max_tokens:
        options = options.replace(max_tokens=_DEMO_TOKENS[spec.resolved_task])
    return model.replace(gateway=gateway.with_options(options), gateway_calls=spec.gateway_calls)


def review_job(spec: PersonaSettings, *, may_assert: bool = False) -> ReviewJob:
    """With no PRs yet."""
    task = spec.resolved_task
    baseline = example.reviewer(task, own_image=bool(spec.image)) if spec.example else None
    if (model := _named_model(spec, REVIEWERS) or baseline) is None:
        raise UsageError("no model is named to review. Pass --review-model llama:FILE.gguf, or --review-cmd.")
    model, tree = _with_gateway(spec, model), wants_tree(spec)
    if spec.ray and model.is_sandboxed and (tree or model.gateway):
        why = "its key stays on this machine" if model.gateway else "evalkit copies no files to the nodes"
        raise UsageError(
            f"{'--gateway' if model.gateway else '--tree'} does not work under --ray: {why}. Use --jobs."
        )
    for name in ("max_tokens", "temperature"):
        if len({getattr(one, name) for one in (spec, model.options)} - {None}) > 1:
            raise UsageError(f"{flag(name)} and --review-option {name} differ. Keep one.")
    max_tokens = spec.max_tokens or (None if model.is_command else model.options.max_tokens)
    light = model is baseline and not (spec.ray or spec.chosen("jobs"))
    settings = ModelSettings.of(replace(spec, jobs=example.JOBS) if light else spec)
    own = (*(("pull.json", "persona.md") if task == "pr" else ()), *([TREE] if tree else []))
    sandbox = settings.sandbox.replace(may_assert=may_assert, call_files=own)
    return ReviewJob(
        model=model,
        settings=settings.replace(sandbox=sandbox),
        persona=spec.persona,
        controls=spec.controls,
        prompt=spec.review_prompt,
        review_chars=spec.review_chars,
        context_chars=HUNK_CONTEXT_CHARS
        if spec.context_chars is None and task == "hunk"
        else spec.context_chars,
        max_tokens=max_tokens or (_DEMO_TOKENS[task] if model.name == "llama:demo" else None),
        temperature=spec.temperature,
        clean=spec.clean,
        budget=_budget(spec) if task == "pr" else None,
        tree=tree,
    )


def judge_choice(spec: PersonaSettings) -> JudgeChoice:
    if (model := _named_model(spec, JUDGES) or (parse_model("overlap") if spec.example else None)) is None:
        raise UsageError(
            "no judge is named. Pass --judge-model or --judge-cmd; overlap is a rough model, offline."
        )
    # The reviewer's image, mounts and cluster are not the judge's.
    settings = ModelSettings.of(replace(spec, image=None, mount=(), probe=(), ray=None))
    return JudgeChoice(
        model=model, settings=settings, prompts=spec.judge_prompts, review_chars=spec.review_chars
    )


def judge_job(spec: PersonaSettings) -> JudgeJob:
    """With no PRs yet."""
    if spec.resolved_task == "pr" and spec.max_false_alarms is not None:
        raise UsageError(
            "--max-false-alarms needs decoys, and the whole-PR task has none. Use --min-precision."
        )
    if spec.resolved_task == "hunk" and spec.min_precision is not None:
        raise UsageError("--min-precision needs --task pr. For hunks, use --max-false-alarms.")
    if spec.controls == "none" and spec.max_false_alarms is not None:
        raise UsageError("--max-false-alarms needs decoys, and --controls none has none reviewed. Keep one.")
    return JudgeJob(
        judge=judge_choice(spec),
        check_judge=spec.check_judge,
        controls=spec.controls,
        calibration=spec.calibration,
        clean=spec.clean,
    )
