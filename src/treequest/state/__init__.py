"""The immutable search state: its nodes and trials."""

from treequest.state.ledger import ROOT, Header, Ledger, Record
from treequest.state.search_state import Plan, SearchState, restore
from treequest.state.tree import Node, Tree
from treequest.state.trials import Trial, TrialStore

__all__ = [
    "ROOT",
    "Header",
    "Ledger",
    "Node",
    "Plan",
    "Record",
    "SearchState",
    "Tree",
    "Trial",
    "TrialStore",
    "restore",
]
