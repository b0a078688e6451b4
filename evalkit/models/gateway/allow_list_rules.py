"""The words that an allow-list is written in. A rule builds a value anew, from what it knows and no more."""

import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

Rule = Callable[[JsonValue, str], JsonValue]  # from a value and its field; None leaves the field out

DEEPEST = 80  # levels; a stored exchange must stay readable

RUNS = "the provider would search, fetch or run something"
RECALLS = "the provider would recall something that it has stored"
FETCHES = "the provider would fetch it. Send the content itself, as a data: URL"
_UNKNOWN = "it is not among the fields that are known to be safe"


class Refused(Exception):
    def __init__(self, field: str | None, why: str, status: int = 400) -> None:
        self.field, self.status = field and field[:200], status
        super().__init__(f"evalkit's gateway refuses {f'`{self.field}`' if field else 'this'}: {why}.")


def plain(value: JsonValue, field: str) -> JsonValue:
    if isinstance(value, dict | list):
        raise Refused(field, "it must be a text, a number or a boolean")
    return value


def dropped(value: JsonValue, field: str) -> JsonValue:
    return None


def data(value: JsonValue, field: str) -> JsonValue:
    """The agent's own, such as a tool's input. The provider only shows it to the model."""
    if is_too_deep(value):
        raise Refused(field, f"it nests past {DEEPEST} levels")
    return value


def is_too_deep(value: JsonValue) -> bool:
    level = [value]
    for _ in range(DEEPEST):
        level = level and [inner for one in level for inner in _within(one)]
    return bool(level)


def _within(value: JsonValue) -> list[JsonValue]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def schema(value: JsonValue, field: str) -> JsonValue:
    """Some servers fetch a JSON Schema's references."""
    ahead = [data(value, field)]
    while ahead:
        one = ahead.pop()
        for key in ("$ref", "$dynamicRef") if isinstance(one, dict) else ():
            if isinstance(one, dict) and isinstance(target := one.get(key), str) and target[:1] != "#":
                raise Refused(f"{field}.{key}", "the provider might fetch it. Put the schema itself there")
        ahead += _within(one)
    return value


def never(why: str) -> Rule:
    def rule(value: JsonValue, field: str) -> JsonValue:
        if value in (False, "", [], {}) and not (value == {} and why == RUNS):  # {} turns a search on
            return None
        raise Refused(field, why)

    return rule


def matching(pattern: str, why: str) -> Rule:
    def rule(value: JsonValue, field: str) -> JsonValue:
        if not (isinstance(value, str) and re.match(pattern, value)):
            raise Refused(field, why)
        return value

    return rule


def record(plains: str = "", *, strict: bool = False, **rules: Rule) -> Rule:
    """`plains` are more keys, with spaces between. Other keys are dropped or, if `strict`, refused."""
    known = dict.fromkeys(plains.split(), plain) | rules
    other = never(_UNKNOWN) if strict else dropped

    def rule(value: JsonValue, field: str) -> JsonValue:
        if not isinstance(value, dict):
            raise Refused(field or None, "it must be a JSON object")
        built: dict[str, JsonValue] = {}
        for key, inner in value.items():
            if inner is None:
                built |= {key: None} if key in known and not strict else {}
            elif (kept := known.get(key, other)(inner, f"{field}.{key}" if field else key)) is not None:
                built[key] = kept
        return built

    return rule


def listed(each: Rule) -> Rule:
    def rule(value: JsonValue, field: str) -> JsonValue:
        if not isinstance(value, list):
            raise Refused(field, "it must be a list")
        return [each(one, f"{field}[{index}]") for index, one in enumerate(value)]

    return rule


def text_or(other: Rule) -> Rule:
    return lambda value, field: value if isinstance(value, str) else other(value, field)


def by_type(rules: Mapping[str, Rule], why: str = RUNS, absent: str = "") -> Rule:
    """The keys of `rules` are patterns. `absent` is the type of an object that names none."""

    def rule(value: JsonValue, field: str) -> JsonValue:
        if not isinstance(value, dict):
            raise Refused(field, "it must be a JSON object")
        kind = value.get("type") or absent
        for pattern, fitting in rules.items():
            if isinstance(kind, str) and re.fullmatch(pattern, kind):
                return fitting(value, field)
        named = f"with {str(kind)[:80]}, {why}" if kind else f"without one, {why}"
        raise Refused(f"{field}.type", named)

    return rule
