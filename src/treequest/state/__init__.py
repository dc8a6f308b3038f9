"""The immutable search state: its nodes, trials and evaluations."""

from treequest.state.entries import ROOT, Conclusion, Entry, Estimate, Evaluation, Header, Record
from treequest.state.ledger import Ledger
from treequest.state.search_state import Plan, SearchState, restore
from treequest.state.tree import Node, Tree
from treequest.state.trials import Trial, TrialStore

__all__ = [
    "ROOT",
    "Conclusion",
    "Entry",
    "Estimate",
    "Evaluation",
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
