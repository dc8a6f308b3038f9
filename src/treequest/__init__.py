"""Spend a budget of LLM calls well, by tree search."""

from importlib import import_module
from typing import TYPE_CHECKING

from treequest.common.notebook import Displayable
from treequest.version import __version__ as __version__

Displayable.viewer = lambda thing: import_module("treequest.vis").notebook_html(thing)

# Each name loads on first use, so that a program pays only for what it needs.
_HOMES = {
    "ABMCTSA": "algos.ab_mcts_a.algo",
    "ABMCTSM": "algos.ab_mcts_m.algo",
    "Algorithm": "algos.base",
    "AutoSearch": "algos.auto_search.algo",
    "BestFirstSearchAlgo": "algos.best_first_search",
    "BestOfN": "algos.best_of_n",
    "Call": "common.call",
    "CallStopped": "common.call",
    "CommandResult": "programs.command",
    "Comparison": "comparison",
    "FailedCall": "types",
    "MultiArmedBanditUCBAlgo": "algos.multi_armed_bandit_ucb",
    "Node": "state",
    "Problem": "run.problem",
    "Refused": "types",
    "Rejected": "types",
    "Result": "types",
    "Search": "algos.search",
    "SearchError": "run",
    "SearchResult": "run",
    "SearchState": "state",
    "StandardMCTS": "algos.standard_mcts",
    "Study": "run",
    "Tree": "state",
    "TreeOfThoughtsBFSAlgo": "algos.tree_of_thought_bfs",
    "Trial": "state",
    "Unavailable": "types",
    "asearch": "run",
    "asearch_many": "run",
    "compare": "comparison",
    "current_call": "common.call",
    "load": "storage",
    "render": "vis",
    "run_command": "programs.command",
    "save": "storage",
    "search": "run",
    "search_many": "run",
    "top_k": "ranker",
}
_MODULES = ("algos", "improve", "llm", "ranker", "storage", "thoughts", "trial", "types", "vis")

if TYPE_CHECKING:
    from treequest.algos.ab_mcts_a.algo import ABMCTSA as ABMCTSA
    from treequest.algos.ab_mcts_m.algo import ABMCTSM as ABMCTSM
    from treequest.algos.auto_search.algo import AutoSearch as AutoSearch
    from treequest.algos.base import Algorithm as Algorithm
    from treequest.algos.best_first_search import BestFirstSearchAlgo as BestFirstSearchAlgo
    from treequest.algos.best_of_n import BestOfN as BestOfN
    from treequest.algos.multi_armed_bandit_ucb import MultiArmedBanditUCBAlgo as MultiArmedBanditUCBAlgo
    from treequest.algos.search import Search as Search
    from treequest.algos.standard_mcts import StandardMCTS as StandardMCTS
    from treequest.algos.tree_of_thought_bfs import TreeOfThoughtsBFSAlgo as TreeOfThoughtsBFSAlgo
    from treequest.common.call import Call as Call
    from treequest.common.call import CallStopped as CallStopped
    from treequest.common.call import current_call as current_call
    from treequest.comparison import Comparison as Comparison
    from treequest.comparison import compare as compare
    from treequest.programs.command import CommandResult as CommandResult
    from treequest.programs.command import run_command as run_command
    from treequest.ranker import top_k as top_k
    from treequest.run import SearchError as SearchError
    from treequest.run import SearchResult as SearchResult
    from treequest.run import Study as Study
    from treequest.run import asearch as asearch
    from treequest.run import asearch_many as asearch_many
    from treequest.run import search as search
    from treequest.run import search_many as search_many
    from treequest.run.problem import Problem as Problem
    from treequest.state import Node as Node
    from treequest.state import SearchState as SearchState
    from treequest.state import Tree as Tree
    from treequest.state import Trial as Trial
    from treequest.storage import load as load
    from treequest.storage import save as save
    from treequest.types import FailedCall as FailedCall
    from treequest.types import Refused as Refused
    from treequest.types import Rejected as Rejected
    from treequest.types import Result as Result
    from treequest.types import Unavailable as Unavailable
    from treequest.vis import render as render
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"treequest.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'treequest' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"treequest.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
