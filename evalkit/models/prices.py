"""What a model's answers cost, at the list prices that genai-prices carries. Nothing is fetched."""

import re
from collections.abc import Mapping

from evalkit.models.model import Identity

Tokens = Mapping[tuple[int | None, int | None], int]  # how many answers took so many tokens, in and out


def dollars(model: Identity, tokens: Tokens) -> float | None:
    """None where the price is unknown, as for a command on the host, which may call anything."""
    if not tokens or model.isolation in ("sandboxed", "asserted", "unverified"):
        return 0.0
    if model.isolation != "brokered":
        return None
    kind, _, name = re.split(r"@(?=https?://)", model.name)[0].partition(":")
    url = model.details.get("url", "")
    if kind == "ollama":
        return None if name.endswith("cloud") or "//ollama.com/" in url else 0.0
    return _listed(name, url, tokens)


def _listed(name: str, url: str, tokens: Tokens) -> float | None:
    from genai_prices import Usage, calc_price  # slow to import

    if any(None in counts for counts in tokens):
        return None
    usages = [(Usage(input_tokens=read, output_tokens=written), n) for (read, written), n in tokens.items()]
    # A provider is known by its address. Behind a proxy, the model's name still tells.
    for address in (url, None):
        try:
            return float(
                sum(calc_price(usage, name, provider_api_url=address).total_price * n for usage, n in usages)
            )
        except LookupError:
            continue
    return None
