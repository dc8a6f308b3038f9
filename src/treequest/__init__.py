"""Spend a budget of LLM calls well, by tree search."""

from importlib import import_module
from typing import TYPE_CHECKING

from treequest.algos.ab_mcts_a.algo import ABMCTSA
from treequest.algos.ab_mcts_m.algo import ABMCTSM
from treequest.algos.auto_search.algo import AutoSearch
from treequest.algos.base import Algorithm, Search
from treequest.algos.best_first_search import BestFirstSearchAlgo
from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo
from treequest.algos.standard_mcts import StandardMCTS
from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo
from treequest.ranker import top_k
from treequest.state import Node, SearchState, Tree, Trial
from treequest.types import FailedCall, Result

__version__ = "1.0.0"

__all__ = [
    "ABMCTSA",
    "ABMCTSM",
    "Algorithm",
    "AutoSearch",
    "BestFirstSearchAlgo",
    "FailedCall",
    "MultiArmedBanditUCBAlgo",
    "Node",
    "Result",
    "Search",
    "SearchError",
    "SearchResult",
    "SearchState",
    "StandardMCTS",
    "Tree",
    "TreeOfThoughtsBFSAlgo",
    "Trial",
    "asearch",
    "load",
    "render",
    "save",
    "search",
    "top_k",
]

# These load on first use, so that importing the package costs little more than importing NumPy.
_HOMES = {
    "SearchError": "run",
    "SearchResult": "run",
    "asearch": "run",
    "search": "run",
    "load": "storage",
    "save": "storage",
    "render": "vis",
}

if TYPE_CHECKING:
    from treequest.run import SearchError, SearchResult, asearch, search
    from treequest.storage import load, save
    from treequest.vis import render
else:

    def __getattr__(name: str) -> object:
        if name in ("trial", "vis"):  # TreeQuest programs reach these modules without importing them
            return import_module(f"treequest.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'treequest' has no attribute {name!r}")
        return getattr(import_module(f"treequest.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
