import pytest

from evalkit.errors import EvalkitError
from evalkit.persona.formats.persona_file import Persona, format_persona, read_persona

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
        read('---\nrepos: "C:\\Uffffffff"\n---\nBe strict.')
