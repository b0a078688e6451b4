"""What a model's calls cost: at the user's prices, else at those of genai-prices. Nothing is fetched."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from evalkit.errors import UsageError
from evalkit.models.exchange import Counts
from evalkit.models.model import Identity, Reply


class Tokens(NamedTuple):
    """The token counts of one call. `cached` and `stored` are parts of `read`."""

    read: int | None
    written: int | None
    cached: int = 0
    stored: int = 0

    @classmethod
    def of(cls, reply: Reply | Counts) -> "Tokens":
        return cls(reply.tokens_in, reply.tokens_out, reply.tokens_cached or 0, reply.tokens_stored or 0)


def calls_in(reply: Reply) -> Counter[Tokens]:
    """Count the calls behind a reply by their tokens. A price may depend on a call's size."""
    return Counter(map(Tokens.of, reply.exchange.usages) if reply.exchange else [Tokens.of(reply)])


def dollars(model: Identity, calls: Mapping[Tokens, int]) -> float | None:
    """Return the cost of `calls`, or None if the price is unknown.

    It is unknown for a command on the host, for example, since that may call anything.
    """
    model = model.gateway or model
    price_in, price_out = model.options.price_in, model.options.price_out
    if not calls or model.isolation in ("sandboxed", "asserted", "unverified") or price_in == price_out == 0:
        return 0.0
    if model.isolation != "brokered":
        return None
    kind, _, name = re.split(r"@(?=https?://)", model.name)[0].partition(":")
    url = model.details.get("url", "")
    if kind == "ollama" and price_in is None:
        return None if name.endswith("cloud") or "//ollama.com/" in url else 0.0
    if any(None in tokens for tokens in calls):
        return None
    if price_in is None or price_out is None:
        return _listed_cost(name, url, calls)
    return (
        sum(
            count * ((tokens.read or 0) * price_in + (tokens.written or 0) * price_out)
            for tokens, count in calls.items()
        )
        / 1e6
    )


def _listed_cost(name: str, url: str, calls: Mapping[Tokens, int]) -> float | None:
    """Return the cost of `calls` at the prices of genai-prices, if it knows the model."""
    from genai_prices import Usage, calc_price  # slow to import

    def usage(tokens: Tokens) -> Usage:
        return Usage(
            input_tokens=tokens.read,
            output_tokens=tokens.written,
            cache_read_tokens=tokens.cached or None,
            cache_write_tokens=tokens.stored or None,
        )

    # A provider is known by its address. Behind a proxy, the model's name still tells.
    for address in (url, None):
        try:
            prices = (
                calc_price(usage(tokens), name, provider_api_url=address).total_price * count
                for tokens, count in calls.items()
            )
            return float(sum(prices))
        except LookupError:
            continue
        except ValueError:  # counts that contradict each other
            break
    return None


def is_free(model: Identity) -> bool:
    return dollars(model, {Tokens(1, 1): 1}) == 0


def require_price(model: Identity) -> None:
    """Refuse --max-cost for a model whose price is unknown."""
    model = model.gateway or model
    if dollars(model, {Tokens(1, 1): 1}) is None:
        remedy = (
            "A command does not count its tokens. If it is free, set price_in=0 and price_out=0."
            if model.isolation == "trusted"
            else "Set its price_in and price_out, in dollars a million tokens."
        )
        raise UsageError(f"--max-cost cannot work: the price of {model.name} is unknown. {remedy}")
