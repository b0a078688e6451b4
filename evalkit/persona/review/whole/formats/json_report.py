"""Read the findings in JSON, by the keys in `json_keys`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import Any

from evalkit.persona.records.findings import Changes, Finding
from evalkit.persona.review.whole.formats.json_keys import (
    MORE_FINDINGS,
    NO_FINDINGS,
    NO_SENTENCES,
    TOOLS,
    USUAL,
    Keys,
)
from evalkit.persona.review.whole.formats.places import (
    LINE_MENTION,
    Place,
    Unreadable,
    finding_at,
    place_of,
    places_in,
    read_lines,
)
from evalkit.persona.review.whole.formats.sarif import findings_in_sarif, require_no_error

_FAILED = re.compile(r"[45]\d\d|error|failed|failure")
_LINE_KEY = re.compile(r"(?!old|original|total|deleted|removed|inline|baseline).*line(?:s|no|num.*)?|row")
_BOUNDS = "start begin from start_line start.line end to end_line end.line"
_LISTS = " ".join(keys.lists for keys in (USUAL, *TOOLS))


@lru_cache(4096)
def _folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


class JsonObject(dict[str, Any]):
    """A JSON object whose keys can also be looked up in any spelling."""

    @cached_property
    def folded(self) -> dict[str, Any]:
        return {_folded(key): value for key, value in self.items()}


@cache
def _steps(keys: str) -> list[list[str]]:
    return [_folded(key).split(".") for key in keys.split()]


_KNOWN = [(_steps(keys.known_by)[0][0], keys) for keys in TOOLS if keys.known_by]


@cache
def _names(keys: str) -> frozenset[str]:
    return frozenset(map(_folded, keys.split()))


def _values(item: JsonObject, keys: str) -> Iterator[Any]:
    """Yield the values that these keys have, except for null and an empty text."""
    for first, *steps in _steps(keys):
        if (value := item.folded.get(first)) is None:
            continue
        for step in steps:
            if isinstance(value, list):
                objects = [inner for inner in value if isinstance(inner, JsonObject)]
                value = max(objects, key=lambda inner: inner.get("is_primary") is True, default=None)
            value = value.folded.get(step) if isinstance(value, JsonObject) else None
        if value is not None and value != "":
            yield value


def _has(item: JsonObject, key: str) -> bool:
    """Return whether the object has a `key`, or a `key=value`."""
    key, _, wanted = key.partition("=")
    return any(not wanted or value == wanted for value in _values(item, key))


def _keys_of(item: JsonObject) -> Keys:
    return next((keys for first, keys in _KNOWN if first in item.folded and _has(item, keys.known_by)), USUAL)


def _is_silent(item: JsonObject) -> bool:
    return any(_has(item, mark) for keys in TOOLS for mark in keys.silent.split())


def _path(item: JsonObject, keys: Keys) -> str | None:
    return next((value for value in _values(item, keys.path or USUAL.path) if isinstance(value, str)), None)


def _text(item: JsonObject, keys: Keys) -> str:
    """Return a finding's title, body and explanation as one text. A part that another repeats is left out."""
    values = _values(item, keys.text or USUAL.text)
    parts = dict.fromkeys(value.strip() for value in values if isinstance(value, str))
    return "\n\n".join(part for part in parts if sum(part in other for other in parts) == 1)


def _other_sentences(item: JsonObject, text: str) -> Iterator[str]:
    """Yield what a finding says under keys of a model's own making, such as `failure_scenario`."""
    for key, value in item.folded.items():
        is_new = isinstance(value, str) and value.count(" ") > 2 and value.strip() not in text
        if is_new and not any(word in key for word in NO_SENTENCES.split()):
            yield value.strip()


def _lines(item: JsonObject, keys: Keys) -> tuple[int, ...]:
    def first(names: str) -> tuple[int, ...]:
        for value in _values(item, names):
            if isinstance(value, JsonObject):
                value = list(_values(value, _BOUNDS))
            if lines := read_lines(value + 1 - keys.first_line if type(value) is int else value):
                return lines
        return ()

    return first(keys.line or USUAL.line) + first(keys.end or USUAL.end)


def _in_words(location: str) -> tuple[int, ...]:
    """Return the lines in a text such as "load(), line 12"."""
    found = LINE_MENTION.search(location)
    return read_lines(found["lines"] if found else location if location[:1].isdigit() else None)


def _has_line(item: JsonObject, keys: Keys) -> bool:
    return any(True for _ in _values(item, keys.line or USUAL.line))


def _holds_a_finding(value: Any) -> bool:
    """Return whether a value, or anything in it, has a text and a place."""
    if isinstance(value, JsonObject):
        keys = _keys_of(value)
        is_one = _text(value, keys) and (_path(value, keys) or _has_line(value, keys) or "body" in value)
        return bool(is_one) or any(map(_holds_a_finding, value.values()))
    return isinstance(value, list) and any(map(_holds_a_finding, value))


def _leaves(item: JsonObject) -> Iterator[tuple[str, Any]]:
    for key, value in item.items():
        for inner in value if isinstance(value, list) else [value]:
            yield from _leaves(inner) if isinstance(inner, JsonObject) else [(key, inner)]


class JsonReader:
    """A reader of the JSON values of one answer."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self.failure: Unreadable | None = None  # it counts if the answer has no finding

    def findings_in(self, value: Any) -> list[Finding] | None:
        """Return the findings in a JSON value, or None if the value is about something else."""
        if isinstance(value, list):
            return (
                None if value and not any(map(self._is_report, value)) else list(self._in_list(value, None))
            )
        if not isinstance(value, JsonObject):
            return None
        if isinstance(value.get("runs"), list):
            return findings_in_sarif(value["runs"], self._changes)
        if value.keys() in ({"source"}, {"source", "severity"}):  # rdjson leaves an empty list out
            return []
        found = list(self._in_object(value, None)) if self._is_report(value) else None
        if not found:
            self._note_failure(value, is_report=found is not None)
        return found

    def _is_report(self, item: Any) -> bool:
        """Return whether a value is a finding, has a list of them, or says that there is none."""
        if not isinstance(item, JsonObject):
            return False
        keys = _keys_of(item)
        if _path(item, keys) and _has_line(item, keys):
            return True
        if _names(_LISTS).isdisjoint(item.folded) and _says_error(item):
            return False
        return (
            any(self._parts(item))
            or _is_silent(item)
            or bool(_text(item, keys) and (_path(item, keys) or "body" in item))
        )

    def _note_failure(self, item: JsonObject, *, is_report: bool) -> None:
        if _says_error(item) or item.get("success") is False:
            said = next(_values(item, "error.message error report.error message body"), "")
            self.failure = Unreadable("it reports an error", said)
            # A build that failed may have failed for its findings, which are on other lines.
            if not (is_report and _is_silent(item)):
                raise self.failure

    def _parts(self, item: JsonObject) -> Iterator[tuple[str, Any]]:
        """Yield each key under which the object keeps findings, with its value."""
        for key, value in item.items():
            if _folded(key) in _names(_LISTS):
                if isinstance(value, list | JsonObject) or (value is None and "body" not in item):
                    yield key, value or []
            elif _folded(key) in _names(MORE_FINDINGS):
                is_wrapper = isinstance(value, JsonObject) and any(self._parts(value))
                is_files = key == "files" and isinstance(value, list) and any(map(self._is_report, value))
                if (is_wrapper or is_files or _holds_a_finding(value)) and not _are_errors(item, key):
                    yield key, value
            elif ("." in key or "/" in key or self._changes.has(key)) and _holds_a_finding(value):
                yield key, value

    def _in_list(self, items: Iterable[Any], path: str | None) -> Iterator[Finding]:
        for item in items:
            if not isinstance(item, JsonObject):
                raise Unreadable("a finding is not an object", item)
            yield from self._in_object(item, path)

    def _in_object(self, item: JsonObject, path: str | None) -> Iterator[Finding]:
        """Yield the findings in an object and in its lists. It may name the file for all of them."""
        keys = _keys_of(item)
        path, text = _path(item, keys) or path, _text(item, keys)
        if text and _has_line(item, keys) and not any(map(_holds_a_finding, _values(item, _LISTS))):
            yield self._finding(item, keys, path, text)
        elif parts := dict(self._parts(item)):
            self._require_whole(item, parts)
            for key, value in parts.items():
                is_file = _folded(key) not in _names(_LISTS) | _names(MORE_FINDINGS)
                inner = value if isinstance(value, list) else [value]
                yield from self._in_list(inner, key if is_file else path)
        elif (text and path) or not _is_silent(item):
            yield self._finding(item, keys, path, text)

    def _require_whole(self, report: JsonObject, parts: dict[str, Any]) -> None:
        """Refuse a report whose tool failed, or that has findings where none are read."""
        for key, value in report.items():
            if _are_errors(report, key):
                for error in value:
                    self._require_harmless(error)
            elif key not in parts and _folded(key) not in _names(NO_FINDINGS) and _holds_a_finding(value):
                raise Unreadable("it has findings under an unknown key", key)

    def _require_harmless(self, error: Any) -> None:
        if not isinstance(error, JsonObject):
            raise Unreadable("it reports an error", error)
        if not str(error.get("level")).lower().startswith(("warn", "info")):
            require_no_error(_text(error, USUAL) or str(error), _path(error, USUAL), self._changes)

    def _finding(self, item: JsonObject, keys: Keys, path: str | None, text: str) -> Finding:
        if not text:
            raise Unreadable("a finding has no text under a known key", ", ".join(item))
        place = place_of(path, self._changes) if path else Place(None)
        place = place._replace(lines=_lines(item, keys) or place.lines)
        if not place.lines and isinstance(location := item.get("location"), str) and location != path:
            place = place._replace(lines=place_of(location, self._changes).lines or _in_words(location))
        if not place.path and (opening := next(places_in(text, self._changes), None)) and opening.start < 3:
            place = opening
        for key, value in () if place.path and place.lines else _leaves(item):
            is_path = isinstance(value, str) and self._changes.has(place_of(value, self._changes).path or "")
            if is_path and not place.path and value.strip() not in text:
                raise Unreadable("a finding's file stands under an unknown key", key)
            is_line = _LINE_KEY.fullmatch(_folded(key)) and re.fullmatch(r"L?[1-9][\d, -]*", str(value))
            if is_line and not place.lines and keys is USUAL:
                raise Unreadable("a finding's line stands under an unknown key", key)
        return finding_at(
            place, "\n\n".join([text, *(_other_sentences(item, text) if keys is USUAL else ())])
        )


def _are_errors(report: JsonObject, key: str) -> bool:
    """Return whether this key lists the tool's own errors. Beside a main list, `errors` does."""
    return key == "errors" and isinstance(report[key], list) and not _names(_LISTS).isdisjoint(report.folded)


def _says_error(item: JsonObject) -> bool:
    status = next(_values(item, "status status_code code"), "")
    errors = item.get("errors") and not (_are_errors(item, "errors") or _holds_a_finding(item["errors"]))
    return bool(
        errors
        or any(_values(item, "error report.error"))
        or item.get("type") == "error"
        or _FAILED.fullmatch(str(status).lower())
    )
