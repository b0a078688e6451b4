from itertools import accumulate, takewhile

from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.llama.batches import BATCH_TOKENS, batches, preparations

PIECES = ["a", "b", "\n", ".\n\n", "<hunk>\nFile:"]
runs = st.lists(st.tuples(st.integers(0, 4), st.integers(1, 90)), min_size=1, max_size=6)
prompts = runs.map(lambda runs: [token for token, count in runs for _ in range(count)])


def cut(tokens):
    return batches(tokens, [PIECES[token] for token in tokens])


def evaluate(cache, prompt):
    """What llama-server does. Its cache holds each token with the start and end of its batch."""
    pairs = zip(cache, prompt[:-1], strict=False)
    kept = [held for held, _ in takewhile(lambda pair: pair[0][0] == pair[1], pairs)]
    for start in range(len(kept), len(prompt), BATCH_TOKENS):
        batch = prompt[start : start + BATCH_TOKENS]
        kept += [(token, start, start + len(batch)) for token in batch]
    return kept


def call(cache, cached, tokens):
    for prompt in [*preparations(cached, cut(tokens)), tokens]:
        cache = evaluate(cache, prompt)
    return cache


@given(prompts, prompts, prompts, prompts)
def test_a_prompt_is_computed_in_the_same_batches_after_any_other(shared, first, answer, second):
    before = call([], [], shared + first) + [(token, -1, -1) for token in answer]
    for tokens in (shared + second, shared + first, shared + first + answer, shared, second):
        cold = call([], [], tokens)
        assert call(before, cut(shared + first), tokens) == cold
        assert sorted({end for _, _, end in cold}) == list(accumulate(map(len, cut(tokens))))


def test_a_prefix_that_ends_in_a_blank_line_or_a_label_after_one_is_kept_whole():
    for prefix in ([1] * 200 + [2, 2], [1] * 200 + [2, 2, 4]):
        assert preparations(cut(prefix + [0] * 70), cut(prefix + [1] * 70)) == []
        assert preparations(cut([*prefix, 1] + [0] * 70), cut(prefix + [1] * 70)) == [[*prefix, 0]]
