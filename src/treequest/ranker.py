"""The best answers of a search."""

import heapq
from operator import itemgetter
from typing import Any

from treequest.algos.base import Algorithm
from treequest.common import checks
from treequest.state import SearchState
from treequest.types import RankingFnType, StateScoreType, StateT


def top_k(
    state: SearchState[StateT], algorithm: Algorithm[Any], k: int, ranking_fn: RankingFnType[StateT] | None = None
) -> list[StateScoreType[StateT]]:
    """The `k` best (state, score) pairs: the best scores, the earliest of equals, or `ranking_fn`'s first."""
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"write top_k(state, algo, k): the second argument is {algorithm!r}, not an algorithm")
    k = checks.whole_number(k, "k", 0)
    pairs = algorithm.get_state_score_pairs(state)
    best = state.best_node
    if state.has_start:
        pairs.insert(0, (state.tree.root.state, state.tree.root.score))
        best += 1
    if len(pairs) < k:
        if state.has_discarded_tell():
            raise checks.DiscardedTellError
        raise RuntimeError(f"k is {k}, but the search has only {len(pairs)} answers: run more steps or lower k")
    if ranking_fn is not None:
        return ranking_fn(pairs)[:k]
    if not k:
        return []
    # A confirmed answer comes first, whatever luck the others had.
    first = pairs.pop(best)
    return [first, *(heapq.nsmallest if state.ledger.header.minimize else heapq.nlargest)(k - 1, pairs, itemgetter(1))]
