"""What both tasks put around the code: the persona or its control, and room for the answer."""

from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path
from typing import Literal

from evalkit.isolation.sandbox import TREE
from evalkit.models.call_cache import Sampling
from evalkit.models.model import CHARS_PER_TOKEN
from evalkit.persona.records.blind import read_intent
from evalkit.persona.records.jobs import ReviewFiles, ReviewJob

# The no-persona control gets this text, so that a reviewer cannot win a lift by noticing an empty persona.
_NEUTRAL = Path(__file__).with_name("neutral.md").read_text(encoding="utf-8").strip()

ReviewRole = Literal["reviews", "decoys", "twins", "no_persona"]


def roles(job: ReviewJob) -> list[ReviewRole]:
    """Return the roles in which commented code is reviewed: as usual, and perhaps without the persona."""
    return (
        ["reviews", "no_persona"] if job.settings.controls == "full" and job.settings.persona else ["reviews"]
    )


def chosen_sampling(job: ReviewJob) -> Sampling:
    return Sampling(temperature=job.settings.temperature, max_tokens=job.settings.max_tokens)


def shared_start(prompt: str, other: str) -> int:
    """Return the length of the start that two prompts share, up to its last blank line."""
    end = prompt.rfind("\n\n", 0, len(commonprefix([prompt, other])))  # noqa: RUF071
    return end + 2 if end >= 0 else 0


def persona_section(persona: str | None) -> str:
    """Return the part of a prompt that gives the persona, or nothing if there is none."""
    return f"\nReview as this person would:\n\n<persona>\n{persona}\n</persona>\n" if persona else ""


def intent_section(intent: str | None) -> str:
    """Return the part of a prompt that gives the title and description, or nothing if there are none."""
    return f"\nThe author says of the change:\n\n<intent>\n{intent}\n</intent>\n" if intent else ""


def intents_of(job: ReviewJob) -> dict[ReviewFiles, str]:
    """Return the title and description of each PR that was prepared with --intent."""
    return {files: intent for files in job.pulls if (intent := read_intent(files.blind)) is not None}


def repository_sentence(tree: str | None) -> str:
    """Return the sentence that tells a reviewer where its tree is, or nothing if it has none."""
    return (
        f" The repository, as it stands with this change, is in the folder {TREE}/ (read-only)."
        if tree
        else ""
    )


@dataclass(frozen=True)
class Framing:
    """What surrounds the code in a job's prompts: the persona, and the size of the model's context."""

    job: ReviewJob
    persona: str | None
    context_tokens: int | None

    @property
    def sampling(self) -> Sampling:
        """The temperature and token limit of a request. A command takes neither."""
        return Sampling() if self.job.model.is_command else chosen_sampling(self.job)

    def persona_for(self, with_persona: bool) -> str | None:
        """Return the persona, or the neutral text that takes its place in the control."""
        return self.persona if with_persona else _NEUTRAL

    @property
    def longest_persona(self) -> str:
        """The longer of the persona and its control. Both get this much room, so both see the same code."""
        return max(self.persona or "", _NEUTRAL if "no_persona" in roles(self.job) else "", key=len)

    def model_chars(self, answer_tokens: int) -> int | None:
        """Return how many characters a prompt may have, or None if the context's size is unknown."""
        if self.context_tokens is None:
            return None
        answer = min(self.job.settings.max_tokens or answer_tokens, self.context_tokens // 2)
        system = self.job.model.options.system
        return (self.context_tokens - answer) * CHARS_PER_TOKEN - (len(system.text) if system else 0)
