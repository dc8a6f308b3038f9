"""Which estimates to write into a search's log. Each is an entry and an update of indexes, so they are few."""

from typing import Any

from treequest.scoring.history import History
from treequest.state import ROOT, SearchState
from treequest.types import NodeId

NOTABLE = 0.15
"""A smaller change, in standard deviations of the noise, is written only if the leader would not be first without."""


def revisions(state: SearchState[Any], history: History, is_pausing: bool) -> dict[NodeId, float]:
    """In the user's sign. While looks follow one another, only a change of the lead is written."""
    estimates, pairs, sign = history.estimates, state.ledger.pair, history.sign
    if not estimates.changed:
        return {}
    leader = history.leader() if estimates.belief is not None else None
    unscored = None if state.ledger.has_start else ROOT  # its score in the tree is a placeholder
    revised: dict[NodeId, float] = {}

    def shown(node: NodeId) -> float:
        return revised[node] if node in revised else sign * pairs[node][1]

    if is_pausing or leader is None or unscored in estimates.changed:
        notable = NOTABLE * estimates.meter.noise.deviation
        for node in sorted(estimates.changed):
            estimate = estimates.estimate(node)
            if node == unscored or abs(estimate - shown(node)) > notable:
                revised[node] = estimate
        estimates.changed.clear()
    if leader is not None and (revised or leader != history.top):
        rivals = sorted({history.top, *estimates.changed, *revised, *estimates.contenders()} - {leader})
        if any(shown(node) >= shown(leader) for node in rivals):
            revised[leader] = lead = estimates.estimate(leader)
            ahead = [node for node in rivals if shown(node) >= lead and node not in history.outdated]
            revised |= {node: estimates.estimate(node) for node in ahead}
    return {node: sign * one for node, one in revised.items() if node == unscored or sign * one != pairs[node][1]}
