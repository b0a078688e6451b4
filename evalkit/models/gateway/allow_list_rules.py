"""The rules that an allow-list is built from. A rule copies what it knows of a value, and no more."""

import re
from collections.abc import Callable, Mapping

from pydantic import JsonValue

Rule = Callable[[JsonValue, str], JsonValue]  # takes a value and its field; None leaves the field out

MAX_DEPTH = 80  # levels of nesting; a stored exchange must stay readable

RUNS = "the provider would search, fetch or run something"
RECALLS = "the provider would recall something that it has stored"
FETCHES = "the provider would fetch it. Send the content itself, as a data: URL"
_UNKNOWN = "it is not among the fields that are known to be safe"


class Refused(Exception):
    """The gateway does not pass a request on. The agent gets the message, with `status`."""

    def __init__(self, field: str | None, why: str, status: int = 400) -> None:
        self.field, self.status = field and field[:200], status
        super().__init__(f"evalkit's gateway refuses {f'`{self.field}`' if field else 'this'}: {why}.")


def plain(value: JsonValue, field: str) -> JsonValue:
    """Pass a text, a number or a boolean."""
    if isinstance(value, dict | list):
        raise Refused(field, "it must be a text, a number or a boolean")
    return value


def dropped(value: JsonValue, field: str) -> JsonValue:
    """Leave the field out."""
    return None


def data(value: JsonValue, field: str) -> JsonValue:
    """Pass any JSON that is the agent's own, such as a tool's input.

    The provider only shows it to the model.
    """
    if is_too_deep(value):
        raise Refused(field, f"it nests past {MAX_DEPTH} levels")
    return value


def is_too_deep(value: JsonValue) -> bool:
    """Return whether `value` nests past MAX_DEPTH levels."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = level and [inner for outer in level for inner in _children(outer)]
    return bool(level)


def _children(value: JsonValue) -> list[JsonValue]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def schema(value: JsonValue, field: str) -> JsonValue:
    """Pass a JSON Schema, unless it has an outside reference, which some servers would fetch."""
    unchecked = [data(value, field)]
    while unchecked:
        node = unchecked.pop()
        for key in ("$ref", "$dynamicRef") if isinstance(node, dict) else ():
            if isinstance(node, dict) and isinstance(target := node.get(key), str) and target[:1] != "#":
                raise Refused(f"{field}.{key}", "the provider might fetch it. Put the schema itself there")
        unchecked += _children(node)
    return value


def never(why: str) -> Rule:
    """Return a rule that refuses the field for this reason, unless it is empty or false."""

    def rule(value: JsonValue, field: str) -> JsonValue:
        if value in (False, "", [], {}) and not (value == {} and why == RUNS):  # {} turns a search on
            return None
        raise Refused(field, why)

    return rule


def matching(pattern: str, why: str) -> Rule:
    """Return a rule that passes only a text that starts with `pattern`."""

    def rule(value: JsonValue, field: str) -> JsonValue:
        if not (isinstance(value, str) and re.match(pattern, value)):
            raise Refused(field, why)
        return value

    return rule


def record(plains: str = "", *, strict: bool = False, **rules: Rule) -> Rule:
    """Return a rule for an object, with a rule for each key.

    `plains` are more keys, separated by spaces, whose rule is `plain`. Other keys are dropped or, if
    `strict`, refused.
    """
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


def having(key: str, why: str, rest: Rule) -> Rule:
    """Return a rule that refuses an object without `key`, where the provider's default is not safe."""

    def rule(value: JsonValue, field: str) -> JsonValue:
        if isinstance(value, dict) and value.get(key) is None:
            raise Refused(f"{field}.{key}", f"without one, {why}")
        return rest(value, field)

    return rule


def listed(each: Rule) -> Rule:
    """Return a rule for a list whose items all follow `each`."""

    def rule(value: JsonValue, field: str) -> JsonValue:
        if not isinstance(value, list):
            raise Refused(field, "it must be a list")
        return [each(item, f"{field}[{index}]") for index, item in enumerate(value)]

    return rule


def text_or(other: Rule) -> Rule:
    """Return a rule that passes a text, and gives any other value to `other`."""
    return lambda value, field: value if isinstance(value, str) else other(value, field)


def by_type(rules: Mapping[str, Rule], why: str = RUNS, absent: str = "") -> Rule:
    """Return a rule that chooses among `rules` by an object's "type".

    The keys of `rules` are patterns. `absent` is the type of an object that names none.
    """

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
