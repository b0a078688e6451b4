"""What both tasks put around the code: the persona or its control, and room for the answer."""

from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path
from typing import Literal

from evalkit.isolation.sandbox import TREE
from evalkit.models.call_cache import Sampling
from evalkit.models.model import CHARS_PER_TOKEN
from evalkit.persona.records.jobs import ReviewJob

# In the persona's place for the control, so that a reviewer cannot win a lift by noticing an empty one.
_NEUTRAL = Path(__file__).with_name("neutral.md").read_text(encoding="utf-8").strip()

ReviewRole = Literal["reviews", "decoys", "no_persona"]


def roles(job: ReviewJob) -> list[ReviewRole]:
    """In which the commented code is reviewed."""
    return (
        ["reviews", "no_persona"] if job.settings.controls == "full" and job.settings.persona else ["reviews"]
    )


def chosen_sampling(job: ReviewJob) -> Sampling:
    return Sampling(temperature=job.settings.temperature, max_tokens=job.settings.max_tokens)


def shared_start(prompt: str, other: str) -> int:
    """How many characters the two have in common, up to a blank line."""
    end = prompt.rfind("\n\n", 0, len(commonprefix([prompt, other])))  # noqa: RUF071
    return end + 2 if end >= 0 else 0


def persona_section(persona: str | None) -> str:
    return f"\nReview as this person would:\n\n<persona>\n{persona}\n</persona>\n" if persona else ""


def repository_sentence(tree: str | None) -> str:
    return (
        f" The repository, as it stands with this change, is in the folder {TREE}/ (read-only)."
        if tree
        else ""
    )


@dataclass(frozen=True)
class Framing:
    job: ReviewJob
    persona: str | None
    context_tokens: int | None

    @property
    def sampling(self) -> Sampling:
        """The temperature and token limit of a request. A command takes neither."""
        return Sampling() if self.job.model.is_command else chosen_sampling(self.job)

    def persona_for(self, with_persona: bool) -> str | None:
        return self.persona if with_persona else _NEUTRAL

    @property
    def longest_persona(self) -> str:
        """The persona and its control take the same room, so that both see the same code."""
        return max(self.persona or "", _NEUTRAL if "no_persona" in roles(self.job) else "", key=len)

    def model_chars(self, answer_tokens: int) -> int | None:
        """What a prompt may have, where the context's size is known."""
        if self.context_tokens is None:
            return None
        answer = min(self.job.settings.max_tokens or answer_tokens, self.context_tokens // 2)
        system = self.job.model.options.system
        return (self.context_tokens - answer) * CHARS_PER_TOKEN - (len(system.text) if system else 0)
