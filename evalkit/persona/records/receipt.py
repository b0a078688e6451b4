"""The receipt that the review zone writes last, beside each PR's frozen reviews."""

from pydantic import Field

from evalkit.models.model import Identity, Isolation
from evalkit.models.usage import Usage
from evalkit.persona.records.exchanges import GatewayUse
from evalkit.persona.records.findings import FindingLimits
from evalkit.persona.records.lines import BlindTree
from evalkit.persona.records.persona_file import Persona
from evalkit.persona.tasks import TaskName
from evalkit.store.receipt import Receipt
from evalkit.store.records import is_none


class ReviewReceipt(Receipt):
    """A record of what was shown to which model, under which isolation, and of what came back."""

    task: TaskName
    stem: str
    isolation: Isolation
    model: Identity
    probes: int  # the number of answers before which the isolation probe ran and passed
    failed: int
    usage: Usage
    workers: tuple[str, ...]  # Ray nodes
    blind_path: str  # the blind file's path, relative to the receipt's folder
    blind_sha256: dict[str, str]  # hunks, context, decoys; or pull, twins
    reviews_sha256: dict[str, str]  # reviews, decoys, twins, no_persona
    no_scrub: bool = Field(False, exclude_if=lambda no_scrub: not no_scrub)  # real names were shown
    prompt_sha256: str
    persona_sha256: str | None
    persona: Persona | None
    system: str | None = Field(None, exclude_if=is_none)  # the system prompt
    own_prompt: str | None = Field(None, exclude_if=is_none)  # what --review-prompt gave
    budget: FindingLimits | None = Field(None, exclude_if=is_none)  # set if the task has findings
    trees: tuple[BlindTree, ...] | None = Field(None, exclude_if=is_none)  # under --tree
    gateway: GatewayUse | None = Field(None, exclude_if=is_none)
    exchanges_sha256: str | None = Field(None, exclude_if=is_none)
