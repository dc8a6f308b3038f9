"""Best of N: independent attempts, and no refinement."""

from treequest.algos.base import ANY_SCORE, Algorithm, Expansion, Search
from treequest.state import ROOT
from treequest.types import StateT


class BestOfN(Algorithm[StateT]):
    """Make fresh attempts only, each with an action chosen at random. Scores change none of its choices."""

    score_range = ANY_SCORE

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        return ROOT, actions[search.rng.integers(len(actions))] if len(actions) > 1 else actions[0]
