"""A hosted model's address, and which key may go there."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address

import httpx

from evalkit.errors import UsageError
from evalkit.models.hosted.dialects import DIALECTS
from evalkit.models.spec import ModelSpec, check_base_url
from evalkit.variables import PROVIDERS

_CLOUDS = {"ollama": "https://ollama.com"}  # a provider's own service, where that is not its default address


def address_of(spec: ModelSpec) -> httpx.URL:
    """Return the URL of the model's chat route: from its spec, the environment or the provider's default."""
    dialect = DIALECTS[spec.kind]
    base = spec.base_url or _address_in_variable(spec.kind) or dialect.default_url
    place = f"the address of {spec.name}" if spec.base_url else PROVIDERS[spec.kind].address
    check_base_url(base, place)
    try:
        url = httpx.URL(base)
        url.host.encode("idna")  # fails now for a host that the DNS look-up would refuse
    except (httpx.InvalidURL, ValueError):
        raise UsageError(f"{place} is not a valid URL. Write it like http://localhost:8080.") from None
    return url.copy_with(path=_root(spec.kind, url.path, dialect.path) + dialect.path, fragment=None)


def origin_of(address: httpx.URL | str) -> str | None:
    """Return an address's scheme, host and port, as the HTTP client reads them. None means it is no URL."""
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(str(httpx.URL(address)))  # the second pass drops the default port after `HTTPS://`
        if url.scheme and url.host:
            return f"{url.scheme}://{url.netloc.decode()}"
    return None


def is_loopback(url: httpx.URL) -> bool:
    """Return whether a connection to this address stays on this machine."""
    with suppress(ValueError):
        return ip_address(url.host).is_loopback or ip_address(url.host).is_unspecified
    return url.host == "localhost"


def own_origins(kind: str) -> list[str]:
    """Return the origins of the provider itself."""
    return _origins(DIALECTS[kind].default_url, _CLOUDS.get(kind, ""))


def key_origins(kind: str) -> list[str]:
    """Return the origins that get the provider's key: its own, and the one in its address variable."""
    return _origins(*own_origins(kind), _address_in_variable(kind))


def key_variable(spec: ModelSpec) -> str | None:
    """Return the variable whose key this model gets, if any."""
    if spec.options.key_env:
        return spec.options.key_env
    return PROVIDERS[spec.kind].key if origin_of(address_of(spec)) in key_origins(spec.kind) else None


def unencrypted_origin(spec: ModelSpec) -> str | None:
    """Return the origin in a model's name if it is plain http to another machine, and in no variable."""
    if not spec.base_url or (url := address_of(spec)).scheme == "https" or is_loopback(url):
        return None
    origin = origin_of(url)
    return None if origin in _origins(*map(_address_in_variable, PROVIDERS)) else origin


def _origins(*addresses: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(origin_of, addresses))))


def _address_in_variable(kind: str) -> str:
    base = os.environ.get(PROVIDERS[kind].address, "").strip()
    if kind == "ollama" and base and "://" not in base:  # OLLAMA_HOST is usually HOST or HOST:PORT
        return f"http://{base}" + ("" if re.search(r":\d|/", base) else ":11434")
    return base


def _root(kind: str, given: str, path: str) -> str:
    """Return the path under which the API lies. People give it with or without /v1, or the whole route."""
    root = given.rstrip("/").removesuffix(path)
    if kind == "openai":
        return root or "/v1"
    return root.removesuffix("/v1").removesuffix("/api" if kind == "ollama" else "")
