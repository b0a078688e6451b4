"""A hosted model's address, and the secrets that are sent only there."""

import base64
import os
import re
from dataclasses import dataclass, field

import httpx

from evalkit.errors import EvalkitError
from evalkit.logs import log
from evalkit.models.hosted.addresses import address_of, is_loopback, key_variable, origin_of, own_origins
from evalkit.models.model import Identity
from evalkit.models.spec import ModelSpec, public_url
from evalkit.store.digests import digest
from evalkit.variables import PROVIDERS

# Local servers are given stand-in keys such as "none" or "ollama". Hiding those words would garble answers.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Endpoint:
    """A provider's address and key. `shown` is the address without its secrets, for messages."""

    shown: str
    is_local: bool
    key_name: str  # for messages: the key's variable, or how to name one where none goes to this address
    url: httpx.URL = field(repr=False)
    key: str = field(repr=False)

    def redacted(self, text: str) -> str:
        """Return `text` without the secrets that a server may have echoed."""
        login = f"{self.url.username}:{self.url.password}".encode()
        secrets = [self.key, self.url.password or self.url.username, base64.b64encode(login).decode()]
        secrets += [value for name, value in self.url.params.items() if "version" not in name]
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[key]")
        return text


def hosted_identity(spec: ModelSpec, context_tokens: int | None) -> Identity:
    """Return a hosted model's identity. No key is needed for that."""
    url, decisive = public_url(str(address_of(spec))), spec.options.decisive
    own_context = context_tokens if spec.kind == "ollama" else None
    return Identity(
        name=spec.name,
        fingerprint=digest(spec.kind, spec.target, url, own_context, *([decisive] if decisive else [])),
        isolation="brokered",
        details={"url": url} | {name: str(value) for name, value in decisive.items()},
        options=spec.options,
    )


def find_endpoint(spec: ModelSpec) -> Endpoint:
    """Return the model's address with the key that may go there. A missing or odd key is an error."""
    url, variable = address_of(spec), key_variable(spec)
    is_local = is_loopback(url)
    if variable is None:
        return Endpoint(public_url(str(url)), is_local, _how_to_name_a_key(spec), url, "")
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise EvalkitError(f"{variable} holds a space or an odd character. Copy the key again.")
    if not key and (spec.options.key_env or (origin_of(url) in own_origins(spec.kind) and not is_local)):
        raise EvalkitError(f"{spec.name} needs a key. Set {variable}.")
    if key and url.scheme == "http" and not is_local:
        log.warning(f"{variable} goes unencrypted to {url.host}. Use https, or unset it.")
    return Endpoint(public_url(str(url)), is_local, variable, url, key)


def _how_to_name_a_key(spec: ModelSpec) -> str:
    key, address = PROVIDERS[spec.kind]
    return (
        "a variable, and name that in the model's key_env: --review-option key_env=NAME or its like, or "
        f'key_env = "NAME" in a TOML entry with --allow NAME. No key was sent, since {key} goes only to its '
        f"provider, or to the address in {address}"
    )


def bad_proxy() -> EvalkitError:
    """Return the error for a proxy that cannot be used. httpx's own message may show its password."""
    return EvalkitError(
        "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
        "Correct it; for a SOCKS proxy, install httpx[socks]."
    )
