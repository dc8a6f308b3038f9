"""What the algorithm that made a state believes about its nodes, for pictures."""

from importlib import import_module
from typing import Any

from treequest.algos.base import BY_NAME, Algorithm, Metrics, Search
from treequest.state import SearchState

# Ours load on first use.
_MODULES = {
    "ABMCTSA": "ab_mcts_a.algo",
    "ABMCTSM": "ab_mcts_m.algo",
    "AutoSearch": "auto_search.algo",
    "StandardMCTS": "standard_mcts",
}


def node_metrics(state: SearchState[Any]) -> Metrics:
    """Named numbers by node id; none for a user's algorithm that has not been imported."""
    if state.algorithm in _MODULES:
        import_module(f"treequest.algos.{_MODULES[state.algorithm]}")
    with Search(state) as search:
        return BY_NAME.get(state.algorithm, Algorithm).node_metrics(search)
