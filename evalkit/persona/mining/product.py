"""Telling the product's code from tests, docs and project files, and code from comments and imports."""

import re

_OTHER_FOLDER = re.compile(
    r"(?:^|/)(?:_*tests?_*|testsuite|testdata|[\w.]+[._-]tests?|specs?|e2e|fixtures?|__snapshots__|docs?"
    r"|documentation|man|examples?|benchmarks?|changelogs?(?:\.d)?|newsfragments"
    r"|\.(?:github|gitlab|circleci|builds|changeset))/",
    re.IGNORECASE,
)
_OTHER_FILE = re.compile(
    r"(?i:(?:readme|change(?:s|log)|news|history|release[_-]?notes|authors|contribut\w+|licen[cs]e|copying"
    r"|notice|todo)(?:\.(?:txt|html|yml|yaml))?)"
    r"|.*\.(?:md|mdx|rst|adoc|rdoc|scd|pod|[1-9]|lock|snap|po|pot|png|jpe?g|gif|svg)"
    r"|(?!CMakeLists).*\.txt|tests?(?:[_-].*)?\.\w+|conftest\.py|.*[._-](?:tests?|spec)\.\w+|\w+Tests?\.\w+"
    r"|\..*|go\.sum|package-lock\.json|pnpm-lock\.yaml|tox\.ini|mkdocs\.yml",
    re.DOTALL,
)
_COMMENT = re.compile(
    r"""//|/\*|\*(?:\s|/|$)|<!--|--\s|\"\"\"|'''"""
    r"|#(?!\s*(?:define|undef|if|ifn?def|elif|else|endif|pragma)\b|\[)"
)
_IMPORT = re.compile(
    r"""import\b|from\s+\S+\s+import\b|(?:use|using)\s+[\w:.\\]+.*;|require\b|"[\w.-]+(?:/[\w.-]+)*"$"""
)


def is_product(path: str) -> bool:
    """Return whether a file is part of what ships, and no test, document, example or setting of a tool."""
    return not (_OTHER_FOLDER.search(path) or _OTHER_FILE.fullmatch(path.rpartition("/")[2]))


def is_code(line: str) -> bool:
    """Return whether a line does something: it is not blank, a lone bracket, a comment or an import."""
    text = line.strip()
    return bool(re.search(r"\w", text)) and not (_COMMENT.match(text) or _IMPORT.match(text))
