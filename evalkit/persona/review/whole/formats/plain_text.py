"""Rewrite the ways in which tools lay out text into two: lines of `path:line: text`, and Markdown lists."""

import re
from collections.abc import Callable
from urllib.parse import unquote


def _as_line(path: str, line: str, message: str) -> str:
    """Return a linter's line. Its column says that it is one, and so has no explanation further down."""
    return f"{path}:{line}:1: {' '.join(message.split())}"


def _from_groups(found: re.Match[str]) -> str:
    return _as_line(found["path"], found["line"], found["message"])


def _from_properties(found: re.Match[str]) -> str:
    """Rewrite a CI service's annotation. One without a file is the tool's own message."""
    pairs = (pair.partition("=") for pair in re.split("[,;]", found["properties"]))
    given = {key.strip().lower(): unquote(value) for key, _, value in pairs}
    path, message = given.get("file") or given.get("sourcepath"), unquote(found["message"])
    lines = [given.get("line") or given.get("linenumber") or "0", *filter(None, [given.get("endline")])]
    title = f"{given['title']}: " if "title" in given else ""
    return _as_line(path, "-".join(lines), title + message) if path else found[0]


def _from_shellcheck(found: re.Match[str]) -> str:
    messages = re.findall(r"\^[-^]*+ (SC\d.*)", found["marks"])
    return "\n".join(_as_line(found["path"], found["line"], message) for message in messages)


# Each row is a text that the form must hold, which is quick to look for; its pattern; and its rewriting.
_FORMS: tuple[tuple[str, str, Callable[[re.Match[str]], str]], ...] = (
    (  # rustc, clippy and ruff: a message, an arrow to its place, and the code
        "--> ",
        r"^(?P<message>\S.*+)\n *+--> (?P<path>[^:\n]{1,500}+):(?P<line>\d{1,9})(?::\d++)?$"
        r"(?:\n(?:[ |].*+|\d++ *+[-+|~].*+|\.\.\..*+|help: .*+))*+",
        _from_groups,
    ),
    ("::", r"^::(?:error|warning|notice) (?P<properties>.{1,2000}?)::(?P<message>.*+)", _from_properties),
    ("##vso", r"^##vso\[task\.logissue (?P<properties>[^\]\n]*+)\](?P<message>.*+)", _from_properties),
    (
        "^-",
        r"^In (?P<path>.{1,500}) line (?P<line>\d{1,9}):\n.*+(?P<marks>(?:\n[ \t]*+\^[-^]*+ SC\d.*+)++)"
        r"(?:\n\nDid you mean:.*+(?:\n.++)*+)?",
        _from_shellcheck,
    ),
    (  # bandit
        ">> Issue: ",
        r"^>> Issue: (?P<message>.*+)(?:\n(?!   Location: ) .*+){0,20}+"
        r"\n   Location: (?P<path>[^:\n]++):(?P<line>\d{1,9}).*+(?:\n\d++\t.*+)*+",
        _from_groups,
    ),
)
_REWRITINGS = [(sign, re.compile(pattern, re.MULTILINE), rewrite) for sign, pattern, rewrite in _FORMS]

_TABLE = re.compile(
    r"^(?P<head>.*\|.*+)\n(?=.*\|)[ |:]*+-[-| :]++$(?P<rows>(?:\n(?=.*\|).*+)*+)", re.MULTILINE
)
_CELL = re.compile(r"(?:`[^`\n]*+`|\\\||[^|])*+\|?")
_LINK = re.compile(
    r"\[(?P<label>[^\[\]\n]{1,300}+)\]\(<?(?P<target>[^()\s<>]{1,500}(?:#L|:)\d[-L\d]{0,20})>?\)"
)
_SUMMARY = re.compile(r"^(?:<details[^<>\n]*+>)? *+<summary>(.{1,1000}?)</summary>", re.MULTILINE)
_TAG = re.compile(r"</?(?:b|strong|code)>")
TABLE_ROW = "+ "  # the bullet that a table's row gets


def as_plain_text(text: str) -> str:
    """Return a review or a linter's output without annotations, code frames, tables, links and HTML."""
    for sign, pattern, rewrite in _REWRITINGS:
        if sign in text:
            text = pattern.sub(rewrite, text)
    if re.search(r"-[ :]?\|", text):
        text = _TABLE.sub(_as_list, text)
    text = _SUMMARY.sub(lambda found: f"###### {_TAG.sub('', found[1])}\n", text)
    return _LINK.sub(_unlinked, text).replace("\xa0", " ")


def _unlinked(link: re.Match[str]) -> str:
    """Replace a link to a line by its target. A label that is more than the place stays in front of it."""
    is_place = " " not in link["label"] and ("." in link["label"] or re.search(r"\d", link["label"]))
    return link["target"] if is_place else f"{link['label']} ({link['target']})"


def _cells(row: str) -> list[str]:
    return [cell.removesuffix("|").strip() for cell in _CELL.findall(row.strip().removeprefix("|")) if cell]


def _as_list(table: re.Match[str]) -> str:
    """Rewrite each row as an item that opens with its place."""
    heads = [" ".join(re.findall(r"[a-z]+", cell.lower())) for cell in _cells(table["head"])]
    items = []
    for row in table["rows"].split("\n")[1:]:
        file, lines, rest = "", "", []
        for head, cell in zip([*heads, *["text"] * row.count("|")], _cells(row), strict=False):
            if not file and re.fullmatch(r"(?:file ?(?:name|path)?|path|location|where)(?: lines?)?", head):
                file = cell.strip("*`")
            elif re.fullmatch(r"lines?(?: s| no| numbers?| range)?", head):
                lines = cell.strip("*`~L") if re.search(r"\d", cell) else ""
            elif head not in ("", "no", "id") or not cell.isdigit():
                rest.append(cell)
        place = ", ".join(filter(None, [file, lines and f"line {lines}"]))
        items.append(TABLE_ROW + " — ".join(filter(None, [place, *rest])))
    return "\n".join(["", *items, ""])
