"""The flag of each setting, so that it reads the same in every command. Types and defaults are the spec's."""

from typing import NamedTuple


class Flag(NamedTuple):
    help: str
    variable: str | None = None
    metavar: str | None = None
    names: tuple[str, ...] = ()  # where they do not follow from the setting's


OPTIONS = "effort, temperature, max_tokens, context_tokens, system, key_env, extra, price_in, price_out."

FLAGS = {
    "example": Flag("Use the bundled PRs, persona, reviewer and judge for all not named."),
    "dataset": Flag("Pull requests from this JSONL file, with no network.", metavar="FILE"),
    "org": Flag("The repository's owner.", "ORG"),
    "repo": Flag("A name, owner/name or a URL.", "REPO"),
    "reviewer": Flag("The real reviewer's login, several with commas, or all.", "REVIEWER"),
    "prs": Flag("Numbers or URLs, with spaces or commas between.", "PRS"),
    "last": Flag("The N latest merged PRs that the reviewer commented on.", metavar="N"),
    "github_url": Flag("The API's address, for Enterprise. Default: GITHUB_API_URL."),
    "refresh": Flag("Fetch again, even where prepared files exist."),
    "context": Flag("Show the whole PR as it then stood, or the hunk alone."),
    "task": Flag("hunk (the default) points at each commented line. pr shows the whole diff, with no hint."),
    "max_findings": Flag("Judge only the first N findings of a review.", metavar="N"),
    "only_changed": Flag("First drop the findings that lie off the changed lines."),
    "posted_by": Flag("Score what this bot posted on the PRs, and run no reviewer.", metavar="LOGIN"),
    "findings": Flag("Score the findings in this JSONL file, and run no reviewer.", metavar="FILE"),
    "min_precision": Flag("Exit 3 if a smaller share of the findings match a comment."),
    "persona": Flag("The persona, a Markdown file.", "PERSONA"),
    "review_cmd": Flag("The reviewer: a shell command, stdin to stdout, sandboxed.", "REVIEW_CMD"),
    "review_model": Flag("The reviewer: llama:FILE.gguf, llama:demo, openai:, anthropic: or ollama:NAME."),
    "broker_cmd": Flag("The reviewer: a command that you trust. It runs on the host."),
    "review_prompt": Flag("Your own prompt for the reviewer."),
    "context_chars": Flag(
        "The most characters of the PR in one call. Default: 48,000 around a hunk; all for --task pr."
    ),
    "max_tokens": Flag("The most tokens in one answer. If you give it, it bounds the thinking too."),
    "temperature": Flag("The reviewer's. Unset: greedy for a GGUF, else the provider's."),
    "tree": Flag("Give a command the repository at the commented revision, read-only, as repo/."),
    "clone": Flag("Take the trees from this clone, not from GitHub. Repeat for more.", metavar="PATH"),
    "gateway": Flag("A model that the sandboxed command may call, with a dummy key.", metavar="MODEL"),
    "gateway_calls": Flag("The most calls to it in one review. One more fails the review.", metavar="N"),
    "gateway_option": Flag(f"A setting of the gateway's model: {OPTIONS}", metavar="KEY=VALUE"),
    "judge_cmd": Flag("The judge: a shell command, run on the host.", "JUDGE_CMD"),
    "judge_model": Flag("The judge: a model, or overlap."),
    "judge_prompts": Flag("A folder with your own triage.md, match.md or both."),
    "judge_prompt": Flag("Your own prompt for the judges.", metavar="FILE"),
    "review_chars": Flag("How much of a review the judge reads."),
    "check_judge": Flag(
        "Test the judge on known pairs first. Default: for a model.",
        names=("--check-judge/--no-check-judge",),
    ),
    "calibration": Flag("From `calibrate --out`: adds a recall corrected for the judge."),
    "controls": Flag(
        "basic: samples for decoys, chance and the floor. full: also the model without persona."
    ),
    "outdir": Flag("Where the run is kept, and resumed from.", "OUTDIR"),
    "min_recall": Flag("Exit 3 below this share, or if the recall is not credible."),
    "max_false_alarms": Flag("Exit 3 if a larger share of decoys draws a comment."),
    "clean": Flag("One more answer that means no comment. Repeat for more.", metavar="TEXT"),
    "dry_run": Flag("Only estimate the calls, tokens and dollars that remain."),
    "max_cost": Flag("Stop with exit 75 before spending more US dollars than this.", metavar="USD"),
    "review_option": Flag(f"A setting of the reviewer: {OPTIONS}", metavar="KEY=VALUE"),
    "judge_option": Flag(f"A setting of the judge: {OPTIONS}", metavar="KEY=VALUE"),
    "fresh": Flag("Call again, instead of using finished calls."),
    "seed": Flag("The same seed gives the same random draws."),
    "resamples": Flag("Refits behind the intervals; 0 for none."),
    "resample": Flag("verdicts describes these questions; questions allows for new ones."),
    "style_control": Flag("Also rate with length and Markdown held equal."),
    "private": Flag("Keep questions, answers, reasons and addresses out of report.html."),
    "sandbox": Flag("auto takes the first that works."),
    "image": Flag("Your own Docker image for the model."),
    "mount": Flag("A file or folder that the model may read. Repeat for more."),
    "gpu": Flag("Hand the graphics devices to a local model."),
    "memory": Flag("A container's memory limit.", metavar="MIB"),
    "probe": Flag("A further address that must be out of reach.", metavar="HOST:PORT"),
    "ray": Flag("Spread the model's calls over a Ray cluster.", metavar="ADDRESS"),
    "timeout": Flag("Seconds for one model call."),
    "jobs": Flag("Model calls at a time."),
    "context_tokens": Flag("The context size of a llama: or ollama: model."),
}

SOURCE = "dataset org repo reviewer prs last github_url"
REVIEWER = "persona review_cmd review_model broker_cmd review_option review_prompt"
REVIEWER += " context_chars max_tokens temperature"
AGENT = "tree gateway gateway_calls gateway_option"
TASK = "task max_findings only_changed"
JUDGE = "judge_cmd judge_model judge_option judge_prompts review_chars"
CALLS = "sandbox gpu memory context_tokens timeout jobs max_cost fresh"
UNDER_TEST = "image mount probe ray"
