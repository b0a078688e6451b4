"""A run without its questions, answers, reasons, addresses and command lines, for a page to be shared."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from evalkit.bench.run.results import BenchRun

_ADDRESS = re.compile(
    r"""(?:\b[a-z][a-z0-9+]{0,15}://              # a URL
    | \b\d{1,3}(?:\.\d{1,3}){3}\b                 # an IPv4 address
    | (?<![\w:])\[?(?:(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}  # an IPv6 one, whole or shortened
        | (?:[0-9a-f]{1,4}:){1,6}:[0-9a-f]{1,4} | ::[0-9a-f]{1,4})\b
    | \b(?:localhost|[\w.-]{1,253}\.[a-z]{2,}):\d{2,5}\b  # a host and its port
    )(?:\S*[^\s.,;:)'"])?""",
    re.VERBOSE | re.IGNORECASE,
)
_HOST = re.compile(r"://(?:[^/@\s\"]*@)?([\w-]+(?:(?:\.[\w-]+)+|:\d+))")
# Any other setting that is text may hold a path, an address or a prompt.
_SAFE_TEXT_SETTINGS = ("anchor", "traits", "resample", "sandbox")
# Only runs of earlier releases hold this. It names a key's variable, and the hosts that got the key.
_PRIVATE_NOTICES = ("shared_key",)


def shareable(run: BenchRun) -> BenchRun:
    """Return a copy of the run without what a shared page must not show.

    Models and judges keep the names that BENCH.toml gives them, but an address in a name becomes a number.
    """
    record: dict[str, Any] = run.model_dump(exclude={"examples", "notices", "warnings"}) | {"examples": {}}
    entries = run.model_dump_json(include={"models", "judges", "settings"})
    quoted = set()
    for entry in (*record["models"].values(), *record["judges"].values()):
        quoted |= {entry["identity"]["name"], entry["calls"]["first_failure"] or ""}
        entry["identity"].update(name="", details={}, gateway=None)
        entry["calls"]["first_failure"] = None
    # A single word, such as the command `cat`, is also a part of other words.
    hidden = {text for text in quoted - {*run.models, *run.judges} if " " in text or ":" in text}
    record["notices"] = [
        asdict(notice) | {"text": _without(hidden, notice.text)}
        for notice in run.notices
        if notice.code not in _PRIVATE_NOTICES
    ]
    record["settings"] = run.settings and {
        name: value
        for name, value in run.settings.items()
        if isinstance(value, int | float) or name in _SAFE_TEXT_SETTINGS
    }
    numbers: dict[str, int] = {}

    def numbered(found: re.Match[str]) -> str:
        return f"[address {numbers.setdefault(found[0], len(numbers) + 1)}]"

    # A message may name a provider by its host alone.
    hosts = (rf"|{re.escape(host)}" for host in sorted(set(_HOST.findall(entries)), key=len, reverse=True))
    address = re.compile(_ADDRESS.pattern + "".join(hosts), _ADDRESS.flags)
    return BenchRun.model_validate(_map_strings(record, lambda text: address.sub(numbered, text)))


def _without(hidden: Iterable[str], text: str) -> str:
    for private in sorted(hidden, key=len, reverse=True):
        text = text.replace(private, "[left out]")
    return text


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Return the value with `change` applied to every string and key in it."""
    if isinstance(value, dict):
        return {change(key): _map_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
