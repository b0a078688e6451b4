"""Read the findings in Checkstyle's, PMD's and JUnit's XML, which many linters write."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from evalkit.persona.records.findings import Changes, Finding
from evalkit.persona.review.whole.formats.places import (
    Place,
    Unreadable,
    files_in,
    finding_at,
    places_in,
    read_lines,
)

_START = re.compile(r"^<(?:\?xml |(?:checkstyle|pmd|testsuites?)[\s>/])", re.MULTILINE)
_ROOT = re.compile(r"<([A-Za-z][\w.-]*)")
_LINE = re.compile(r"\b(?:line|Line:) (\d{1,9})")


def findings_in_xml(text: str, changes: Changes) -> list[Finding] | None:
    """Return the findings in an XML report, or None if the text is none. A log may stand around it."""
    start = _START.search(text)
    if not start or "```" in text[: start.start()] or not (tag := _ROOT.search(text, start.start())):
        return None
    if "<!ENTITY" in text[: tag.start()]:
        raise Unreadable("its XML declares entities")
    end = text.rfind(f"</{tag[1]}>")
    try:
        root = ElementTree.fromstring(text[tag.start() : end + len(tag[1]) + 3 if end > 0 else None])
    except (ElementTree.ParseError, ValueError) as cause:
        raise Unreadable(f"its XML is broken: {cause}") from None
    if _name(root) in ("checkstyle", "pmd"):
        return list(_in_files(root))
    if _name(root) in ("testsuites", "testsuite"):
        return list(_in_test_cases(root, changes))
    raise Unreadable("it is XML, but not Checkstyle's, PMD's or JUnit's")


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _in_files(root: ElementTree.Element) -> Iterator[Finding]:
    for file in root:
        if _name(file) in ("error", "configerror", "exception") or file.find("exception") is not None:
            raise Unreadable(
                "the tool reports an error of its own", file.get("msg") or "".join(file.itertext())
            )
        for item in file if _name(file) == "file" else ():
            lines = read_lines([item.get(key) for key in ("line", "beginline", "endline")])
            yield finding_at(Place(file.get("name"), lines), item.get("message") or item.text or "")


def _in_test_cases(root: ElementTree.Element, changes: Changes) -> Iterator[Finding]:
    """Yield a finding for each failure. JUnit has no field for a place, so each linter chose its own."""
    for suite in root.iter("testsuite"):
        for case in suite.iterfind("testcase"):
            for failure in (child for child in case if child.tag in ("failure", "error")):
                detail = failure.text or ""
                fields = [case.get("file"), suite.get("name"), case.get("classname"), case.get("name")]
                texts = [*filter(None, fields), failure.get("message", ""), *detail.split("\n")]
                places = (place for text in texts for place in places_in(text, changes))
                files = (file for text in filter(None, fields[:3]) for file in files_in(text, changes))
                file, line = next(files, None), case.get("line") or _LINE.findall(detail)[:1]
                place = file._replace(lines=read_lines(line)) if file and line else next(places, file)
                if not place:
                    raise Unreadable("a failure in its XML names no file", case.get("name", ""))
                yield finding_at(place, failure.get("message") or detail)
