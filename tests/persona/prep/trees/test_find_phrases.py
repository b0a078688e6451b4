import json

from hypothesis import given, settings
from hypothesis import strategies as st

from evalkit.persona.prep.trees.find_phrases import PhraseFinder
from evalkit.persona.records.leaks import QuotableText, words

PIECES = ["the", "The", "file", "isn't", "isn’t", "a_b", "é", "e\u0301", "Straße", "漢", "2", "_", "'"]
TEXT = st.lists(st.sampled_from([*PIECES, " ", " ", " ", "\n# ", ", ", "—"]), max_size=20).map("".join)


@settings(max_examples=400)
@given(TEXT, TEXT)
def test_it_finds_what_the_diff_s_own_check_would(text, other):
    runs = [tokens[at : at + 3] for tokens in map(words, (text, other)) for at in range(len(tokens))]
    search = PhraseFinder(phrases := {" ".join(run) for run in runs})
    search.read(b"notes.txt", text.encode())
    assert search.found == QuotableText(text).found(phrases)


def test_an_export_of_the_comments_is_read_through_its_escapes():
    search = PhraseFinder(["the café is never closed"])
    search.read(b"comments.json", json.dumps({"body": "The café is\nnever closed."}).encode())
    assert search.found == {"the café is never closed"}
