"""What each isolation label promises, and what it does not."""

from evalkit.models.model import Isolation

PROMISES: dict[Isolation, tuple[str, str]] = {
    "sandboxed": (
        "The model ran with no network and saw only its blind input and the files mounted for it.",
        "That does not rule out that it met the same text in training.",
    ),
    "brokered": (
        "The model got only blind input, from evalkit or through its gateway from a sandboxed agent, and no "
        "tool that the provider would run.",
        "The provider may have tools or memory of its own, which evalkit cannot see.",
    ),
    "trusted": (
        "A command that you named as a broker got only the blind input, in a new folder.",
        "It ran on the host, where nothing kept it from the network or your files.",
    ),
    "asserted": (
        "You vouched for an outer sandbox, and evalkit found no route out of it.",
        "evalkit did not check which files the model could read.",
    ),
    "unverified": (
        "Not isolated: the answers were made earlier, outside evalkit, which only scored them.",
        "Nothing shows how they were made or what the model could see.",
    ),
}
