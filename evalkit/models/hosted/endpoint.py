"""A hosted model's address, and the secrets that are sent only there."""

import base64
import os
import re
from dataclasses import dataclass, field

import httpx

from evalkit.errors import EvalkitError, UsageError
from evalkit.logs import log
from evalkit.models.hosted.dialects import DIALECTS
from evalkit.models.model import Identity
from evalkit.models.spec import ModelSpec, check_base_url, public_url
from evalkit.store.digests import digest
from evalkit.variables import PROVIDERS

# Local servers are given stand-in keys such as "none" or "ollama". Hiding those words would garble answers.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Endpoint:
    """A provider's address and key. `shown` is the address without its secrets, for messages."""

    shown: str
    is_local: bool
    key_name: str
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


def address_of(spec: ModelSpec) -> httpx.URL:
    """Return the URL of the model's chat route: from its spec, the environment or the provider's default."""
    dialect, variables = DIALECTS[spec.kind], PROVIDERS[spec.kind]
    base = spec.base_url or os.environ.get(variables.address, "").strip() or dialect.default_url
    if spec.kind == "ollama" and "://" not in base:  # OLLAMA_HOST is usually HOST or HOST:PORT
        base = f"http://{base}" + ("" if re.search(r":\d|/", base) else ":11434")
    place = f"the address of {spec.name}" if spec.base_url else variables.address
    check_base_url(base, place)
    try:
        url = httpx.URL(base)
        url.host.encode("idna")  # fails now for a host that the DNS look-up would refuse
    except (httpx.InvalidURL, ValueError):
        raise UsageError(f"{place} is not a valid URL. Write it like http://localhost:8080.") from None
    return url.copy_with(path=_root(spec.kind, url.path, dialect.path) + dialect.path, fragment=None)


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
    """Return the model's address with its key from the environment. A missing or odd key is an error."""
    url, key_name = address_of(spec), spec.options.key_env or PROVIDERS[spec.kind].key
    key = os.environ.get(key_name, "").strip()
    if not re.fullmatch(r"[!-~]*", key):
        raise EvalkitError(f"{key_name} holds a space or an odd character. Copy the key again.")
    is_local = url.host in ("localhost", "::1", "0.0.0.0") or bool(re.fullmatch(r"127[.\d]+", url.host))
    is_providers = not is_local and url.host == httpx.URL(DIALECTS[spec.kind].default_url).host
    if not key and (spec.options.key_env or is_providers):
        raise EvalkitError(f"{spec.name} needs a key. Set {key_name}.")
    if key and url.scheme == "http" and not is_local:
        log.warning(f"{key_name} goes unencrypted to {url.host}. Use https, or unset it.")
    return Endpoint(public_url(str(url)), is_local, key_name, url, key)


def bad_proxy() -> EvalkitError:
    """Return the error for a proxy that cannot be used. httpx's own message may show its password."""
    return EvalkitError(
        "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
        "Correct it; for a SOCKS proxy, install httpx[socks]."
    )


def _root(kind: str, given: str, path: str) -> str:
    """Return the path under which the API lies. People give it with or without /v1, or the whole route."""
    root = given.rstrip("/").removesuffix(path)
    if kind == "openai":
        return root or "/v1"
    return root.removesuffix("/v1").removesuffix("/api" if kind == "ollama" else "")
