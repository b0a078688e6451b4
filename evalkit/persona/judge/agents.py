"""Check and count what a reviewer had besides its prompt: a tree, and a gateway to a model."""

from collections.abc import Iterator, Sequence

from evalkit.errors import IntegrityError
from evalkit.notices import Notice, Stage
from evalkit.persona.judge.conversation import shortened_steps, steps_of
from evalkit.persona.judge.verify import CommentUnderTest, VerifiedPull, require_frozen
from evalkit.persona.records.blind import Trees
from evalkit.persona.records.exchanges import FrozenExchange, GatewayFacts, ShownExchange
from evalkit.persona.records.layout import exchanges_of
from evalkit.persona.records.leaks import comment_name
from evalkit.persona.records.results import Summary, TreeFacts
from evalkit.store.records import iter_jsonl

_SHOWN_CHARS = 6_000_000  # the most that a run's record keeps of all its exchanges


def _trees(pull: VerifiedPull[CommentUnderTest]) -> Iterator[tuple[CommentUnderTest, int, str | None]]:
    """Yield each comment, with the id of its review and the tree that was shown for it."""
    if pull.receipt and pull.receipt.trees is not None:
        trees = Trees(pull.receipt.trees)
        for item in pull.items:
            id_ = item.truth.place.revision if item.truth.place else item.truth.id
            yield item, id_, trees.of(id_)


def verify_extras(pull: VerifiedPull[CommentUnderTest]) -> None:
    """Refuse a review that saw another tree than prep searched for leaks, or whose exchanges were edited.

    The review zone checked each tree against its digest, so the trees need no second search.
    """
    for item, _, tree in _trees(pull):
        if tree and tree != item.truth.tree:
            raise IntegrityError(
                f"{item.stem}: {comment_name(item.truth)} was reviewed with a tree that prep has not "
                "checked against it, so leaks cannot be ruled out. Prepare and review again, with --tree."
            )
    if pull.receipt and pull.receipt.exchanges_sha256:
        require_frozen(exchanges_of(pull.files.reviews), pull.receipt.exchanges_sha256)


def tree_facts(pulls: Sequence[VerifiedPull[CommentUnderTest]]) -> TreeFacts | None:
    """Count the reviews that had no tree. Return None for a run without --tree."""
    shown = {(item.stem, id_): tree for pull in pulls for item, id_, tree in _trees(pull)}
    return TreeFacts(reviews=len(shown), without=list(shown.values()).count(None)) if shown else None


def gateway_facts(pulls: Sequence[VerifiedPull[CommentUnderTest]]) -> GatewayFacts | None:
    """Sum up the agent's calls through the gateway. Return None for a run without one."""
    receipts = [pull.receipt for pull in pulls if pull.receipt]
    if not (receipts and (model := receipts[0].model).gateway and model.gateway_calls):
        return None
    uses = [receipt.gateway for receipt in receipts if receipt.gateway]
    return GatewayFacts.summed(uses, model.gateway.name, model.gateway_calls)


def shown_exchanges(
    pulls: Sequence[VerifiedPull[CommentUnderTest]], facts: GatewayFacts | None
) -> Iterator[ShownExchange]:
    """Yield the exchange of each review, shortened for the report. The no-persona control's are left out."""
    for pull in pulls:
        path = exchanges_of(pull.files.reviews)
        if not (facts and pull.receipt and pull.receipt.exchanges_sha256):
            continue
        for line in iter_jsonl(path, FrozenExchange, IntegrityError, own=True):
            if line.role != "no_persona":
                steps, left_out = shortened_steps(steps_of(line.exchange), _SHOWN_CHARS // facts.reviews)
                yield ShownExchange(
                    repo=pull.repo,
                    pr=pull.pr,
                    role=line.role,
                    id=line.id,
                    calls=line.exchange.calls,
                    refused=len(line.exchange.turns) - line.exchange.calls,
                    steps=tuple(steps),
                    left_out=left_out,
                    file=path.name,
                )


def agent_warnings(summary: Summary) -> Iterator[Notice]:
    """Warn where an agent lacked its tree, was refused, or did not use its model."""
    if (tree := summary.tree) and tree.without:
        yield Stage.JUDGE.warning(
            "reviews_without_tree",
            f"{tree.without:,} of {tree.reviews:,} reviews had no tree, as their commits were not found. "
            "A reviewer that needs one does worse there.",
        )
    if (gateway := summary.gateway) and gateway.refused:
        yield Stage.JUDGE.warning(
            "gateway_refusals",
            f"Requests that the gateway refused: {gateway.refused:,}. The first: {gateway.first_refusal}",
        )
    if gateway and gateway.idle_reviews:
        yield Stage.JUDGE.warning(
            "gateway_unused",
            f"In {gateway.idle_reviews:,} of {gateway.reviews:,} reviews the model answered no call, so they "
            "are not its work. Check that the agent reads OPENAI_BASE_URL or ANTHROPIC_BASE_URL.",
        )
