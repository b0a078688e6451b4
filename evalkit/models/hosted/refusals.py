"""What a provider's error means for the call, and for the run."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from evalkit.errors import EvalkitError
from evalkit.models.hosted.endpoint import Endpoint
from evalkit.models.model import Declined, PromptTooLong, ProviderFailed
from evalkit.models.spec import ModelSpec


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_TOO_LONG = _words(
    r"context_length_exceeded|exceed_context_size|maximum context length|(prompt|input) is too long"
    r"|(exceeds?|greater than|longer than) (the )?"
    r"(available |model's |maximum )*context (length|window|limit|size)"
    r"|context overflows|context (length|size) of only"
    r"|context (length|size|window) (has been |was |is )?exceeded"
    r"|token count.{0,40}exceeds the maximum|too many (input )?tokens|longer than the maximum model length"
)
_NO_CREDIT = _words(r"insufficient_quota|credit balance|insufficient (credits?|balance)")
_SPEND_LIMIT = _words(
    r"spend(ing)?[ _](limit|cap)|usage limits?|billing[ _]hard[ _]limit|key limit exceeded|budget has been"
)
# Some compatible servers answer 400 where others answer 401 or 404.
_BAD_KEY = _words(r"(invalid|incorrect)[ _]api[ _]key|api key not valid")
_BAD_MODEL = _words(r"model_not_found|invalid model|not a valid model|unknown model")
_FLAGGED = _words(r"flagged|moderation|content[ _](filter|policy|management)|usage polic|guardrail|safety\b")
_WAIT = _words(
    r'(?:"retryDelay"\s*:\s*"|(?:try again|retry) (?:in|after) )(?:(\d+)m(?!s))?(\d+(?:\.\d+)?) ?(ms|s)'
)
_STATUSES = {"rate_limit": 429, "resource_exhausted": 429, "overloaded": 529, "server_error": 500}
_STATUSES |= {"api_error": 500, "unavailable": 503, "timeout": 504, "authentication": 401}


class Transient(Exception):
    def __init__(self, reason: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(reason)
        self.is_busy, self.wait = status in (429, 529), wait


@dataclass(frozen=True)
class ErrorResponse:
    status: int
    text: str
    headers: Mapping[str, str]

    @classmethod
    def of(cls, status: int, text: str, headers: Mapping[str, str]) -> "ErrorResponse":
        """Gateways send a failure during generation inside a 200. It gets the status that it names."""
        if 200 <= status < 300 and '"error"' in text and (error := _error_in(text)):
            named = (str(error.get(key)) for key in ("code", "status", "type") if isinstance(error, dict))
            said = " ".join(named).lower()
            code = re.search(r"\b[45]\d\d\b", said)
            status = int(code[0]) if code else next((n for word, n in _STATUSES.items() if word in said), 400)
        return cls(status, text, headers)

    @property
    def wait(self) -> float | None:
        """In seconds, where it names one."""
        for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
            if re.fullmatch(r"\d+(\.\d+)?", self.headers.get(name, "")):
                return float(self.headers[name]) / unit
        with suppress(ValueError, OverflowError):
            return max(
                parsedate_to_datetime(self.headers.get("retry-after", "")).timestamp() - time.time(), 0.0
            )
        if found := _WAIT.search(self.text[:20_000]):
            return 60 * int(found[1] or 0) + float(found[2]) / (1000 if found[3] == "ms" else 1)
        return None


def _error_in(text: str) -> Any:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        body = json.loads(text)
        body = body[0] if isinstance(body, list) else body
        return body.get("error") or body["choices"][0].get("error")
    return None


def quoted(text: str, endpoint: Endpoint) -> str:
    """A server's complaint, on one line and without secrets."""
    if error := _error_in(text):
        text = str(error.get("message", error) if isinstance(error, dict) else error)
    # Providers quote a wrong key with its middle starred out; the ends are still part of it.
    words = ("[key]" if "***" in word else word for word in endpoint.redacted(text).split())
    return " ".join(words)[:300].encode(errors="replace").decode()


def refusal(response: ErrorResponse, spec: ModelSpec, endpoint: Endpoint, *, key_works: bool) -> Exception:
    status, text = response.status, response.text[:20_000]
    said = f"{endpoint.shown} answered {status} for {spec.target}: {quoted(response.text, endpoint)}"
    if 300 <= status < 400:
        return EvalkitError(f"{endpoint.shown} redirects, and a key must not follow. Name the final address.")
    if status == 402 or _NO_CREDIT.search(text):
        return EvalkitError(f"{said}\nAdd credit to the account, then run the same command again.")
    if status < 500 and response.wait is None and _SPEND_LIMIT.search(text):
        return EvalkitError(f"{said}\nRaise the account's spend limit, then run the same command again.")
    if status in (400, 403) and _FLAGGED.search(text):
        return Declined(said)
    if status == 401 or (status == 403 and not key_works) or (status == 400 and _BAD_KEY.search(text)):
        return EvalkitError(
            f"{said}\n{'Check the key in' if endpoint.key else 'Put a key in'} {endpoint.key_name}."
        )
    if status in (404, 405) or (status == 400 and _BAD_MODEL.search(text)):
        pull = f", or run: ollama pull {spec.target}" if spec.kind == "ollama" else "."
        return EvalkitError(f"{said}\nCheck the model's name and the address{pull}")
    if status == 413 or (status != 429 and _TOO_LONG.search(text)):
        return PromptTooLong(said)
    if status in (408, 409, 429) or status >= 500:
        return Transient(said, status, response.wait)
    chosen = [name for name in spec.options.chosen if name not in ("key_env", "price_in", "price_out")]
    settings = f"its {', '.join(chosen)}" if chosen else "--temperature or --max-tokens, if you gave one"
    return ProviderFailed(
        said,
        f"The provider refuses these requests. Check the model, and change or remove {settings}.",
        may_pass=False,
    )
