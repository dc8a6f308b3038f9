"""The best answers of a search."""

import heapq
from operator import itemgetter
from typing import Any

from treequest.algos import checks
from treequest.algos.base import Algorithm
from treequest.state import SearchState
from treequest.types import RankingFnType, StateScoreType, StateT


def top_k(
    state: SearchState[StateT], algorithm: Algorithm[Any], k: int, ranking_fn: RankingFnType[StateT] | None = None
) -> list[StateScoreType[StateT]]:
    """The `k` best (state, score) pairs: the highest scores, the earliest of equals, or `ranking_fn`'s first."""
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"write top_k(state, algo, k): the second argument is {algorithm!r}, not an algorithm")
    k = checks.whole_number(k, "k", 0)
    pairs = algorithm.get_state_score_pairs(state)
    if len(pairs) < k:
        if state.has_discarded_tell():
            raise checks.DiscardedTellError
        raise RuntimeError(f"k is {k}, but the search has only {len(pairs)} answers: run more steps or lower k")
    if ranking_fn is not None:
        return ranking_fn(pairs)[:k]
    if k == 1:
        return [pairs[state.best_node]]
    return heapq.nlargest(k, pairs, key=itemgetter(1))
