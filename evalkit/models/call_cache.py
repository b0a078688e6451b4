"""Looking up a request among the finished calls, and storing a new answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from evalkit.models.model import CallFailed, Identity, Reply, Request
from evalkit.store.cache import Cache
from evalkit.store.digests import digest
from evalkit.store.records import Record

T = TypeVar("T")


def call_key(model: Identity, request: Request) -> str:
    """Return the key under which this model's answer to this request is cached.

    The names below are part of every stored key, so they stay as they are when a field is renamed.
    A new field must be None by default, which leaves it out and keeps the older keys valid.
    """
    asked = {
        "prompt": request.prompt,
        "files": request.files,
        "max_tokens": request.max_tokens,
        "schema": request.schema,
        "greedy": request.greedy,
        "temperature": request.temperature,
        "seed": request.seed,
        "as_linter": request.as_linter,
        "tree": request.tree,
        "repeat": request.repeat,
        "history": request.history,
    }
    given = {name: value for name, value in asked.items() if value is not None}
    return digest(model.fingerprint, given, *model.call_rules)


class Sampling(Record):
    """The user's temperature and token limit. A command takes neither, yet releases put them in its keys."""

    temperature: float | None = None
    max_tokens: int | None = None


class CachedAnswer(NamedTuple, Generic[T]):
    """A model's reply, with what the caller's reader made of it."""

    reply: Reply
    result: T


@dataclass(frozen=True)
class CallLookup(Generic[T]):
    """One request's entries in the cache.

    An answer that was not cut off is stored as if there had been no token limit, so that it also serves under
    a higher one.
    """

    cache: Cache
    model: Identity
    request: Request
    read: Callable[[Reply], T]
    fresh: str | None
    earlier_limits: tuple[int, ...]  # the first release put its token limit in every key; these are tried too
    idle_samplings: tuple[Sampling, ...] = ()  # an answer that was cached under one of these serves too

    def key(self, max_tokens: int | None) -> str:
        """Return the request's key under this token limit."""
        return call_key(self.model, replace(self.request, max_tokens=max_tokens))

    def recall(self) -> CachedAnswer[T] | None:
        """Return a cached answer to the request, if there is one. Unusable entries are deleted."""
        for limit in self._limits():
            if (stored := self.cache.get(key := self.key(limit))) is None:
                continue
            if not (found := self._usable(stored)):
                self.cache.drop(key, stored)
            elif limit == self.request.max_tokens:
                return found
            elif self._fits(found.reply):
                return found if limit is None else self.keep(found)
        for key in self._idle_keys():
            if (stored := self.cache.get(key)) and (found := self._usable(stored)):
                return self.keep(found)
        return None

    def _idle_keys(self) -> list[str]:
        changes = {
            (sampling.temperature, limit): None
            for sampling in self.idle_samplings
            for limit in (None, sampling.max_tokens)
        }
        return [
            call_key(self.model, replace(self.request, temperature=temperature, max_tokens=limit))
            for temperature, limit in changes
            if (temperature, limit) != (None, None)
        ]

    def keep(self, new: CachedAnswer[T]) -> CachedAnswer[T]:
        """Store `new`, and return the answer to use: of two racing calls, both get the first."""
        value, limit = new.reply.model_dump_json(), self.request.max_tokens
        if limit and self._fits(new.reply):
            if (first := self.cache.keep(self.key(None), value)) == value.encode():
                return new
            if (found := self._usable(first)) and self._fits(found.reply):
                return found
        first = self.cache.keep(self.key(limit), value)
        return new if first == value.encode() else self._usable(first) or new

    def _limits(self) -> list[int | None]:
        own = self.request.max_tokens
        return [own, None, *(limit for limit in self.earlier_limits if limit < own)] if own else [own]

    def _fits(self, reply: Reply) -> bool:
        """Return whether `reply` is whole, and within any token limit that the user set.

        Under a limit that the user did not set, a model that thinks may have been given more room.
        """
        most = self.request.max_tokens if self.request.firm else None
        return not reply.cut_off and (most is None or (reply.tokens_out or 0) <= most)

    def _usable(self, stored: bytes) -> CachedAnswer[T] | None:
        """Parse a stored value.

        Return None if it is damaged, would fail as a new answer, or predates --fresh.
        """
        try:
            reply = Reply.model_validate_json(stored)
            return CachedAnswer(reply, self.read(reply)) if self.fresh in (None, reply.fresh) else None
        except (ValidationError, CallFailed):
            return None
