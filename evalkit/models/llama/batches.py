"""Where a prompt is cut into batches, and how much of the last prompt's work it may keep.

llama.cpp rounds differently in batches of different sizes, enough to change a greedy answer. So the
cuts depend on the prompt alone, and only batches that a cold start would also compute are kept.
"""

from collections.abc import Sequence

BATCH_TOKENS = 128
_LEAST_TOKENS = 32  # smaller batches are slow

Batch = list[int]


def batches(tokens: Sequence[int], pieces: Sequence[str]) -> list[Batch]:
    """A batch also ends at a blank line, since that is where a shared prefix tends to end."""
    cut: list[Batch] = [[]]
    for index, token in enumerate(tokens):
        size = len(cut[-1])
        has_room = min(size, len(tokens) - index) >= _LEAST_TOKENS
        if size == BATCH_TOKENS or (has_room and "".join(pieces[index - 2 : index]).endswith("\n\n")):
            cut.append([])
        cut[-1].append(token)
    return cut


def preparations(cached: Sequence[Batch], wanted: Sequence[Batch]) -> list[list[int]]:
    """The prompts to evaluate first, after which the server itself cuts the rest as `wanted`.

    The first sets the server's cache back to the batches that are kept, by a token that differs there.
    """
    most = min(len(cached), len(wanted) - 1)
    kept = next((index for index in range(most) if cached[index] != wanted[index]), most)
    done = [token for batch in wanted[:kept] for token in batch]
    prompts = [[*done, int(wanted[kept][0] == 0)]]
    for batch in wanted[kept:-1]:
        done += batch
        if len(batch) < BATCH_TOKENS:
            prompts.append(list(done))
    return prompts
