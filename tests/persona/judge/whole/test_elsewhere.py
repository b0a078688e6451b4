import pytest

from evalkit.persona.judge.whole.elsewhere import CommentedCode, FindingText, rare_names
from evalkit.persona.records.findings import Finding
from evalkit.persona.records.lines import FilePatch

LINE = "+    pool = connect(retry_limit, logger, parser)  # beware of timeouts"
DIFF = [
    FilePatch(path="net/pool.py", patch="@@ -0,0 +1,9 @@ def heading():\n" + "+logger.info()\n" * 8 + LINE)
]


@pytest.mark.parametrize(
    ("own_path", "text", "is_named"),
    [
        ("src/parser.py", "The same goes for net/pool.py.", True),
        ("src/parser.py", "See `pool.py:12`.", True),
        ("src/parser.py", "See /work/repo/net/pool.py", True),
        ("src/parser.py", "See spool.py and net/pools.py.", False),
        ("net/pool.py", "net/pool.py:80: this is wrong, as is all of pool.py.", False),
        ("net/pool.py", "retry_limit is never checked.", True),
        ("net/pool.py", "max_retry_limit is never checked.", False),
        ("net/pool.py", "`logger` is never closed.", False),
        ("net/pool.py", "It calls connect twice.", True),
        ("net/pool.py", "It has no timeouts.", False),
        ("net/pool.py", "It has no `timeouts`.", True),
        ("src/parser.py", "src/parser.py:3: parser.py is too long.", False),
    ],
)
def test_a_finding_names_a_comment_s_other_file_or_a_rare_name_on_its_lines(own_path, text, is_named):
    code = CommentedCode("net/pool.py", f"@@ -0,0 +1,9 @@\n{LINE}", 1, frozenset(rare_names(DIFF)))
    assert bool(code.named_in(FindingText(Finding(path=own_path, line=80, body=text)))) == is_named
