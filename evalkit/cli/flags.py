"""The flag of each setting, so that it reads the same in every command. Types and defaults are the spec's."""

from typing import NamedTuple


class Flag(NamedTuple):
    help: str
    metavar: str | None = None
    variable: str | None = None
    names: tuple[str, ...] = ()  # where they do not follow from the setting's


MODELS = "llama:FILE.gguf, ollama:NAME, openai:NAME[@URL] or anthropic:NAME"
OPTIONS = (
    "effort, temperature, max_tokens, context_tokens, system, key_env, extra, price_in or price_out. "
    "Repeat for more."
)

FLAGS = {
    "example": Flag("Use the bundled PRs, persona, reviewer and judge, except where you name your own."),
    "dataset": Flag("Take the PRs from this JSONL file, with no network, and not from GitHub.", "FILE"),
    "org": Flag("The repository's owner, where --repo is a bare name.", "OWNER", "ORG"),
    "repo": Flag(
        "The repository: owner/name or a URL. Of a dataset, those to keep, with commas.", "REPO", "REPO"
    ),
    "reviewer": Flag(
        "The real reviewer's login, several with commas, or all. A dataset's default is all.",
        "LOGIN",
        "REVIEWER",
    ),
    "prs": Flag("The PRs' numbers or URLs, with spaces or commas between, in place of --last.", "PRS", "PRS"),
    "last": Flag("Take the N latest merged PRs that the real reviewer commented on.", "N"),
    "github_url": Flag("The API's address, for GitHub Enterprise. Default: GITHUB_API_URL.", "URL"),
    "refresh": Flag("Fetch and prepare the PRs again, even where their files exist."),
    "context": Flag("For the hunk task: pr also shows the whole PR as it then stood, hunk the hunk alone."),
    "task": Flag(
        "hunk (the default) points at each commented line, and gives recall. pr shows the whole diff with "
        "no hint, and gives precision too."
    ),
    "max_findings": Flag("For --task pr: judge only the first N findings of each review.", "N"),
    "only_changed": Flag("For --task pr: first drop the findings that touch no added line."),
    "posted_by": Flag("Score what this bot posted on the PRs. It implies --task pr.", "LOGIN"),
    "findings": Flag("Score the findings in this JSONL file. It implies --task pr.", "FILE"),
    "persona": Flag("The Markdown that tells the reviewer whom to be. Default: none.", "FILE", "PERSONA"),
    "review_cmd": Flag(
        "The reviewer as a shell command, stdin to stdout. It is sandboxed: no network, and none of your "
        "variables.",
        "COMMAND",
        "REVIEW_CMD",
    ),
    "review_model": Flag(f"The reviewer: {MODELS}. llama:demo downloads a tiny one.", "MODEL"),
    "broker_cmd": Flag(
        "The reviewer as a command that you trust. It runs with no sandbox, so it can use the network.",
        "COMMAND",
    ),
    "review_prompt": Flag("Your own prompt for the reviewer, in place of the bundled one.", "FILE"),
    "context_chars": Flag(
        "The most characters of the PR in one call. Default: 48,000 around a hunk; all for --task pr.", "N"
    ),
    "max_tokens": Flag(
        "The most tokens in one review, thinking included; a GGUF's default is 1,024. Not for a command.", "N"
    ),
    "temperature": Flag("The reviewer's temperature. Default: greedy for a GGUF, else the provider's.", "T"),
    "tree": Flag("Give a reviewer's command the repository at the commented revision, read-only, as repo/."),
    "clone": Flag("For --tree: read this clone, and not GitHub. Repeat for more repositories.", "FOLDER"),
    "gateway": Flag("A model that the --review-cmd may call from its sandbox, with a dummy key.", "MODEL"),
    "gateway_calls": Flag("The most calls to the gateway in one review. One more fails the review.", "N"),
    "gateway_option": Flag(f"A setting of the gateway's model: {OPTIONS}", "KEY=VALUE"),
    "judge_cmd": Flag(
        "The judge as a shell command, stdin to stdout. It runs with no sandbox.", "COMMAND", "JUDGE_CMD"
    ),
    "judge_model": Flag(
        f"The judge: {MODELS}. overlap is a free stand-in that counts shared words.", "MODEL"
    ),
    "judge_prompts": Flag(
        "A folder with your own prompts for the judge: triage.md, match.md or both.", "FOLDER"
    ),
    "judge_prompt": Flag(
        "Your own prompt for the judges. It starts with the line TASK: compare, and uses $definition, "
        "$answer_a and $answer_b.",
        "FILE",
    ),
    "review_chars": Flag("The judge reads only the first N characters of a review.", "N"),
    "check_judge": Flag(
        "First test the judge on known pairs, and stop if it fails. Default: on for a model, off for a "
        "command and for overlap.",
        names=("--check-judge/--no-check-judge",),
    ),
    "calibration": Flag(
        "Add a recall corrected for the judge's errors, from what `calibrate --out` wrote for that judge.",
        "FILE",
    ),
    "controls": Flag(
        "basic measures false alarms, chance and the floor on samples. full takes all decoys and comments, "
        "and adds the model without its persona. With none, nothing shows that a run is credible."
    ),
    "outdir": Flag("Where the run is kept, and resumed from.", "FOLDER", "OUTDIR"),
    "min_recall": Flag("Exit 3 if recall is lower, or is not credible.", "SHARE"),
    "min_precision": Flag(
        "For --task pr: exit 3 if precision is lower, or the run is not credible.", "SHARE"
    ),
    "max_false_alarms": Flag(
        "For the hunk task: exit 3 if more of the decoys draw a false alarm, there is no decoy, or the run "
        "is not credible.",
        "SHARE",
    ),
    "clean": Flag("One more review that means no comment, as (clean) does. Repeat for more.", "TEXT"),
    "dry_run": Flag("Call no model: only estimate the calls, tokens and US dollars that remain."),
    "max_cost": Flag(
        "Stop with exit 75 before a call that is expected to pass this many US dollars. The same command "
        "goes on, and may spend as much again. A model with no known price is refused.",
        "USD",
    ),
    "review_option": Flag(f"A setting of the reviewer: {OPTIONS}", "KEY=VALUE"),
    "judge_option": Flag(f"A setting of the judge: {OPTIONS}", "KEY=VALUE"),
    "fresh": Flag("Make every call again, and reuse none. If such a run stops, resume it without --fresh."),
    "seed": Flag("The same seed gives the same random draws.", "N"),
    "resamples": Flag("How many refits the 95% intervals rest on; 0 gives no intervals.", "N"),
    "resample": Flag(
        "What the intervals draw: verdicts describes these questions; questions allows for new ones."
    ),
    "style_control": Flag("Also rate with the answers' length and Markdown held equal. It calls no model."),
    "private": Flag("Keep questions, answers, reasons and addresses out of report.html."),
    "sandbox": Flag("auto takes bwrap where it works, and Docker elsewhere or with --image or --memory."),
    "image": Flag(
        "Your own Docker image for the model under test. It must be on this machine, with /bin/sh and cp.",
        "NAME",
    ),
    "mount": Flag("A file or folder that the sandbox may read, at the same path. Repeat for more.", "PATH"),
    "gpu": Flag("Hand the graphics devices to a local model. Untested on real hardware."),
    "memory": Flag("A Docker container's memory limit. Default: 90% of the engine's.", "MIB"),
    "probe": Flag("A further address that must be out of the sandbox's reach. Repeat for more.", "HOST:PORT"),
    "ray": Flag(
        "Spread the calls of a sandboxed command or a GGUF over the Ray cluster at HOST:PORT, or auto. It "
        "needs the ray extra.",
        "ADDRESS",
    ),
    "timeout": Flag(
        "The longest that one call, or an agent's whole review, may take. Then it fails.", "SECONDS"
    ),
    "jobs": Flag("Calls at a time. A llama: model on one machine gains nothing from more than 1.", "N"),
    "context_tokens": Flag("The context of a llama: or ollama: model: prompt and answer together.", "N"),
}

SOURCE = "dataset org repo reviewer prs last github_url"
REVIEWER = "persona review_cmd review_model broker_cmd review_option review_prompt"
REVIEWER += " context_chars max_tokens temperature"
AGENT = "tree gateway gateway_calls gateway_option"
TASK = "task max_findings only_changed"
JUDGE = "judge_cmd judge_model judge_option judge_prompts review_chars"
CALLS = "sandbox gpu memory context_tokens timeout jobs max_cost fresh"
UNDER_TEST = "image mount probe ray"
