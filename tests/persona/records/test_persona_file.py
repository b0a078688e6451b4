import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.records.persona_file import Persona, format_persona, front_matter_of, read_persona

CLEAN = "---\nreviewer: 007\nsource_prs: [1, '#2', acme/api#3]\n---\n\nBe strict.\n\n---\nAnd kind.\n"


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "p.md").write_bytes(text.encode(encoding))
        return read_persona(tmp_path / "p.md")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f"\ufeff{CLEAN}",
        CLEAN.replace("\n", "\r\n"),
        f"\n\n{CLEAN}".rstrip(),
        CLEAN.replace("source_p", "Source P"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace(": ", "\xa0: "),
    ],
)
def test_a_persona_reads_the_same_however_it_is_saved(read, text):
    expected = Persona(
        text="Be strict.\n\n---\nAnd kind.", reviewer="007", source_prs=("1", "#2", "acme/api#3")
    )
    assert read(text) == expected


def test_no_source_prs_is_not_the_same_as_none_used(read):
    assert read("Be strict.").source_prs is None
    assert read(format_persona("---\nBe strict.", {"source_prs": []})) == Persona(
        text="---\nBe strict.", source_prs=()
    )


def test_a_bare_number_counts_for_every_repository(read):
    persona = read(CLEAN)
    asked = [("other/lib", 1), ("Acme/API", 3), (None, 3), ("other/lib", 3), ("acme/api", 4)]
    assert [persona.built_from(*pull) for pull in asked] == [True, True, True, False, False]


@pytest.mark.parametrize(
    "value", ["#12", "11, #12", "11 #12", "[11, #12]", "\n- 11\n- #12", "11-15", "{a: 1}"]
)
def test_source_prs_that_would_hide_an_overlap_are_refused(read, value):
    with pytest.raises(EvalkitError, match=r"p\.md"):
        read(f"---\nsource_prs: {value}\n---\nBe strict.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nreviewer: alice\nBe strict.", "never ends"),
        ("---\nreviewer: alice\n---\n", "no persona text"),
        ("---\n- a\n---\nBe strict.", "key: value"),
        ("---\nevalkit_version: 2\n---\nBe strict.", "newer evalkit"),
    ],
)
def test_a_broken_persona_names_its_fault(read, text, cause):
    with pytest.raises(EvalkitError, match=cause):
        read(text)


def test_a_persona_in_another_encoding_is_refused(read):
    with pytest.raises(EvalkitError, match="not UTF-8"):
        read(CLEAN, "utf-16")


@pytest.mark.parametrize(
    "value", ["\n  - 11, #12", "[10,\n  11, #12\n  ]", "['10', 11, #12\n  ]", "[11]\nsource_prs: [12]"]
)
def test_source_prs_that_lose_a_number_further_on_are_refused(read, value):
    with pytest.raises(EvalkitError, match="source_prs"):
        read(f"---\nsource_prs: {value}\n---\nBe strict.")


def test_a_quoted_hash_or_one_under_another_key_loses_nothing(read):
    text = '---\nsource_prs:\n  - "#11, #12"  # the first two\nsince: 2020 #1\n---\nBe strict.'
    assert read(text).source_prs == ("#11", "#12")


def test_an_escape_that_names_no_character_is_a_fault_of_the_yaml(read):
    with pytest.raises(EvalkitError, match="not valid YAML"):
        read('---\nreviewer: "C:\\Uffffffff"\n---\nBe strict.')


FREE_TEXT = [
    "description: Call after a change. Covers: files, sockets and locks.",
    'description: Examples:\\n<example>\\nuser: "Look at #3"\\n</example>',
    'description: Use it so:\n\n<example>\nContext: a new file\nuser: "Hi" she said\n</example>',
    "description: Covers: files,\n  and also: locks",
    'description: "Strict" reviews\ntools: *\nargument-hint: [pr] [depth]',
    "description: 'tis strict\nglobs: **/*.py",
]


@pytest.mark.parametrize("free", FREE_TEXT)
@pytest.mark.parametrize("ours", ["source_prs: [7, '#8']", "source_prs:\n- 7\n- '#8'"])
def test_an_agent_s_file_that_is_not_strict_yaml_is_read_with_its_source_prs(read, free, ours):
    assert read(f"---\nname: spotter\n{free}\n---\nBe strict.") == Persona(text="Be strict.")
    for header in (f"{ours}\n{free}\nreviewer: al", f"# An agent\nreviewer: al\n{free}\n{ours}"):
        assert read(f"---\n{header}\n---\nBe strict.") == Persona(
            text="Be strict.", reviewer="al", source_prs=("7", "#8")
        )


@pytest.mark.parametrize(
    "ours",
    [
        "  source_prs: [7]",
        "source_prs:[7]",
        '"source_prs": [7]',
        "source_prs = [7]",
        "source_prs: [7",
        "source_prs: 6\n7",
        "source_prs: 6, #7",
        "source_prs: [6]\nsource_prs: [7]",
        "source_prs: [6]\nmetadata:\n  source_prs: [7]",
    ],
)
def test_in_such_a_file_source_prs_in_doubt_are_refused(read, ours):
    with pytest.raises(EvalkitError, match="source_prs"):
        read(f"---\n{FREE_TEXT[0]}\n{ours}\n---\nBe strict.")


def test_prose_between_two_rules_is_not_dropped_as_front_matter(read):
    with pytest.raises(EvalkitError, match="not valid YAML"):
        read("---\nBe strict.\nLook for: leaks: all of them\n---\nAnd kind.")


@pytest.mark.parametrize("before", ["---\n", "# Alice\n\n", "```markdown\n"])
def test_front_matter_that_is_not_at_the_top_is_refused_if_it_has_source_prs(read, before):
    with pytest.raises(EvalkitError, match="not enforced"):
        read(before + CLEAN)


def test_an_agent_s_own_keys_keep_their_spelling_and_values(read, tmp_path):
    read("---\ndescription: Covers: locks\nallowed-tools: [Read]\nmaxTurns: 3\nSource PRs: [7]\n---\nHi.")
    assert front_matter_of(tmp_path / "p.md") == {
        "description": "Covers: locks",
        "allowed-tools": ["Read"],
        "maxTurns": "3",
        "source_prs": ["7"],
    }
