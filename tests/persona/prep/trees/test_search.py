import json

from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.persona.formats.quoting import Wording, words
from evalkit.persona.prep.trees.search import Search

PIECES = ["the", "The", "file", "isn't", "isn’t", "a_b", "é", "e\u0301", "Straße", "漢", "2", "_", "'"]
TEXT = st.lists(st.sampled_from([*PIECES, " ", " ", " ", "\n# ", ", ", "—"]), max_size=20).map("".join)


@settings(max_examples=400)
@given(TEXT, TEXT)
def test_it_finds_what_the_diff_s_own_check_would(text, other):
    runs = [tokens[at : at + 3] for tokens in map(words, (text, other)) for at in range(len(tokens))]
    search = Search(phrases := {" ".join(run) for run in runs})
    search.read(b"notes.txt", text.encode())
    assert search.found == Wording(text).found(phrases)


def test_an_export_of_the_comments_is_read_through_its_escapes():
    search = Search(["the café is never closed"])
    search.read(b"comments.json", json.dumps({"body": "The café is\nnever closed."}).encode())
    assert search.found == {"the café is never closed"}
