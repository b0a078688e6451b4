"""Replacing the names that tell whose code a text is, so that the code still runs.

Each line is scrubbed on its own and stays one line, so a hunk reads the same in the context as alone.
"""

import re

import regex

from evalkit.persona.prep.scrub.names import EMAIL, Names, is_prose
from evalkit.persona.prep.scrub.regions import CODE, Syntax, is_in_docstring, regions
from evalkit.persona.prep.scrub.spellings import Spellings, sign_of
from evalkit.persona.records.diffs import hunk_header
from evalkit.persona.records.stand_ins import compact, hex_for, number_for, word_for

ADDRESS_CUES = ("@", "://", ".com/", "keybase.io/")  # a line with a link, a mail address or a mention has one

_HEADING_CHARS = 78  # git cuts the function's name after a hunk's header at about this length
_FENCE = re.compile(r"[ \t>]*+(?:```|~~~)(?!.*[^`]`)")
_EMAIL = regex.compile(EMAIL)
_LINK = re.compile(
    r"(?P<scheme>https?://|git://|git@)(?P<host>[\w.-]++(?::\d++)?)(?P<rest>[:/][\w./#?=&%+~@-]*+)"
)
_STEP = re.compile(r"(?<=[/:])[\w-]++")
_FORGE = re.compile(r"github|gitlab|bitbucket|codeberg")
_PROFILE = re.compile(
    r"(\b(?:(?:github|gitlab|twitter|x)\.com|keybase\.io|linkedin\.com/in)/@?)([\w-]++)(?!/[\w.${<]|\.\w)"
)
_IN_LINK = re.compile(
    r"(?<![a-z])(?P<hex>(?=[a-f]{0,39}\d)[\da-f]{7,40})\b|(?<=[/_-])r?(?P<number>\d{2,12})(?![.\w])"
)
_REFERENCE = re.compile(
    r"(?i)((?<!&)#|(?:(?<![a-z])|(?-i:(?=[A-Z])))(?:prs?|pulls?|pull[ _-]?request|gh|issues?)[ /_:`-]{0,2}+)"
    r"(\d++)(?![a-z\d])"
)
_BEFORE_A_REFERENCE = ("#", "pr", "prs", "pull", "pulls", "request", "gh", "issue", "issues")
_HEX = re.compile(r"(?i)(?:\b|(?<=0x))(?:[0-9a-f]{40}|[0-9a-f]{16}|(?:[0-9a-f]{4}  ?){9}[0-9a-f]{4})\b")

_CODE_COMMENT = re.compile(r"(?:^[+-]?|\s)(?:#++(?=\s)|//++|/\*++|--(?=\s)|<!--)|^[+ -]?\s*+\*(?=\s)")
_MENTION = re.compile(
    r"`[^`]*+`|(?<![\w@{\])/\\.\"'$])@(?P<login>[A-Za-z\d][A-Za-z\d-]{0,38}+)(?![\w(/@]|\.\w)"
)
_ADDRESSING = re.compile(r"(?i)\b(?:todo|fixme|hack|xxx|cc|ask|ping|thanks|credits?)\b|ed by @")
_LONE_DECORATOR = re.compile(r"[+ -]?\s*+@\w++\s*+$")
_TAGS = frozenset(
    """
    a abstractmethod author autowired b brief c cached_property classmethod code contextmanager dataclass
    deprecated e endcode example file final flow generated import inject input internal link media mock
    nonnull note notnull nullable output overload override p param private property public ref return
    returns see since staticmethod test throws todo transactional ts-expect-error ts-ignore type v
    """.split()  # noqa: SIM905
)


class Scrubber:
    """A scrubber that replaces these names, and any links, addresses and mentions, with stand-ins."""

    def __init__(self, names: Names) -> None:
        self.spellings = Spellings(names)
        self._prs = set(map(str, names.prs))
        self._keys = set(map(compact, names.keys))
        self._owners = {name.lower() for name in names.owners}
        self._repos = {name.lower() for name in names.repos}
        self._done: dict[tuple[str, Syntax], str] = {}  # the revisions of a PR share most of their lines
        self._paths: dict[str, str] = {}

    @property
    def signs(self) -> tuple[bytes, ...]:
        """The strings that show that a line may need scrubbing.

        A line stays as it is if it has none of the ADDRESS_CUES, and none of these once it is squeezed.
        """
        # A short number stands in too many lines, and one search for a long one is quicker than nine.
        references = (
            word + pr for pr in self._prs for word in (_BEFORE_A_REFERENCE if len(pr) < 4 else [""])
        )
        return (*self.spellings.signs, *map(sign_of, (*references, *self._keys)))

    @property
    def changed(self) -> list[tuple[str, str]]:
        """The paths and the lines that scrubbing has changed so far, each as it was and as it is now."""
        lines = ((line, scrubbed) for (line, _), scrubbed in self._done.items())
        return [(given, scrubbed) for given, scrubbed in (*self._paths.items(), *lines) if given != scrubbed]

    def path(self, path: str) -> str:
        """Scrub a path.

        A short suffix stays: `main.go` tells the language, and not that the repository is `go`.
        """
        ending = found[0] if (found := re.search(r"(?<=\w)\.[a-z]{1,3}$", path)) else ""
        stem = self._scrubbed(path.removesuffix(ending), Syntax.OTHER, is_path=True)
        # Change logs keep one file for each PR, named after it. `sha_256.py` is imported, and must stay.
        numbers = r"(?<![^\W_])\d{3,}(?![^\W_])" if is_prose(path) else r"(?<![^/])\d{3,}(?![^\W_])"
        self._paths[path] = re.sub(numbers, lambda found: self._number(found[0]), stem) + ending
        return self._paths[path]

    def patch(self, path: str, patch: str) -> str:
        """Scrub the patch of the file at `path`."""
        syntax = Syntax.of(path)
        return "\n".join(self._line(line, _syntax_of(line, syntax)) for line in patch.split("\n"))

    def patch_line(self, path: str, line: str) -> str:
        """Scrub one line of a patch, without caching the result."""
        return self._scrubbed(line, _syntax_of(line, Syntax.of(path)))

    def prose(self, markdown: str) -> str:
        """Scrub Markdown, such as a comment. Its fenced blocks are scrubbed as code."""
        lines, fenced = [], False
        for line in markdown.split("\n"):
            fenced ^= bool(_FENCE.match(line))
            lines.append(self._line(line, Syntax.OTHER if fenced else Syntax.PROSE))
        return "\n".join(lines)

    def _line(self, line: str, syntax: Syntax) -> str:
        if (line, syntax) not in self._done:
            self._done[line, syntax] = self._scrubbed(line, syntax)
        return self._done[line, syntax]

    def _scrubbed(self, line: str, syntax: Syntax, *, is_path: bool = False) -> str:
        header = found.text if (found := hunk_header(line)) else ""
        cut_off = header and len(line) - len(header) > _HEADING_CHARS
        # A line must come out the same whether it is added, removed or kept.
        header = header or (line[:1] if line.startswith(("+", "-", " ")) else "")
        line = line[len(header) :]
        if "/" in line:
            line = _LINK.sub(self._link, line)
            line = _PROFILE.sub(lambda found: found[1] + word_for(found[2]), line)
        if "@" in line:
            line = _without_addresses(line, syntax)
            line = _without_mentions(line, syntax)
        if any(number in line for number in self._prs):
            line = _REFERENCE.sub(lambda found: found[1] + self._number(found[2]), line)
        if self._keys:
            line = _HEX.sub(lambda key: hex_for(key[0]) if compact(key[0]) in self._keys else key[0], line)
        line = self.spellings.replaced(line, syntax, is_path=is_path)
        return header + (self.spellings.cut_name_replaced(line) if cut_off else line)

    def _number(self, number: str) -> str:
        return number_for(number) if number in self._prs else number

    def _link(self, link: re.Match[str]) -> str:
        """Scrub a link. One to the project or to a fork keeps its form, but leads nowhere."""
        rest = link["rest"]
        steps = [step.removesuffix(".git") for step in re.split("[/#?]", rest[1:].lower().rstrip("."))]
        pairs = zip(steps, steps[1:], strict=False)  # noqa: RUF007
        ours = any(owner in self._owners and repo in self._repos for owner, repo in pairs)
        if not ours and _FORGE.search(link["host"]):
            fork = not self._repos.isdisjoint(steps[1:2])
            ours = fork or steps[0] in self._owners
            if fork:
                rest = rest[0] + word_for(steps[0]) + rest[1 + len(steps[0]) :]
        if not ours:
            return link[0]
        rest = _STEP.sub(lambda step: self._step(step[0]), rest)
        return f"{link['scheme']}example.com{_IN_LINK.sub(_other_id, rest)}"

    def _step(self, step: str) -> str:
        """Replace a part of a link that is the project's whole name. `Spellings` does the rest."""
        return word_for(step) if step.lower() in self._owners | self._repos else step


class NoScrubber(Scrubber):
    """The scrubber of --no-scrub, which leaves every text as it is."""

    def path(self, path: str) -> str:
        return path

    def _scrubbed(self, line: str, syntax: Syntax, *, is_path: bool = False) -> str:
        return line


def scrubber_for(names: Names, *, no_scrub: bool) -> Scrubber:
    return NoScrubber(Names()) if no_scrub else Scrubber(names)


def _syntax_of(line: str, of_file: Syntax) -> Syntax:
    """Return a line's syntax. A decorator in a README is code."""
    return Syntax.OTHER if of_file is Syntax.PROSE and _LONE_DECORATOR.match(line) else of_file


def _without_addresses(line: str, syntax: Syntax) -> str:
    """Replace each e-mail address. In an expression of Python, `a@b.weight` is a product of matrices."""
    computes = syntax is Syntax.PYTHON and re.search(r"=|\w\(|\breturn ", line)
    marks = regions(line, syntax) if computes else ""

    def replace(found: regex.Match[str]) -> str:
        is_product = marks.startswith(CODE, found.start())
        return found[0] if is_product else f"{word_for(found[0].lower())}@example.com"

    return _EMAIL.sub(replace, line)


def _other_id(found: re.Match[str]) -> str:
    return hex_for(found["hex"]).lower() if found["hex"] else number_for(found["number"])


def _without_mentions(line: str, syntax: Syntax) -> str:
    """Replace each @login. In code, only those within a comment or a docstring are replaced."""
    start = 0
    in_docstring = syntax is Syntax.PYTHON and not line.lstrip().startswith("*") and is_in_docstring(line)
    if not (syntax is Syntax.PROSE or in_docstring):
        comment = _CODE_COMMENT.search(line)
        if not comment:
            return line
        start = comment.end()
        # In a block comment, @word is mostly a tag or a parameter; alone, a decorator that was switched off.
        if ("*" in comment[0] and not _ADDRESSING.search(line)) or _LONE_DECORATOR.match(line, start):
            return line

    def replace(found: re.Match[str]) -> str:
        login = found["login"]
        return found[0] if not login or login.lower() in _TAGS or login.isdigit() else f"@{word_for(login)}"

    return line[:start] + _MENTION.sub(replace, line[start:])
