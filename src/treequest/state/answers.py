"""Telling a search's answers by identity, so that one which points to an earlier one need not hold a copy."""

from typing import Any

from treequest.state.entries import ROOT
from treequest.state.search_state import SearchState
from treequest.types import NodeId


def nodes_by_id(state: SearchState[Any]) -> dict[int, NodeId]:
    """The first node that holds each answer, by the answer's `id`. It may also list nodes later than `state`."""
    ledger = state.ledger
    with ledger.lock:
        kept: tuple[dict[int, NodeId], int] = ledger.caches.get(nodes_by_id, ({}, ROOT))
        nodes, count = kept
        for node in range(count, ledger.size):
            nodes.setdefault(id(ledger.record[node].payload), node)
        ledger.caches[nodes_by_id] = nodes, ledger.size
    return nodes
