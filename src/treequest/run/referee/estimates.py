"""Which estimates to write into a search's log. Each is an entry and an update of indexes, so they are few."""

import math
from typing import Any

from treequest.run.referee.history import History
from treequest.state import ROOT, SearchState
from treequest.types import NodeId

NOTABLE = 0.5
"""A smaller change, in standard deviations of the noise, is written only if the leader would not be first without."""


def revisions(state: SearchState[Any], history: History) -> dict[NodeId, float]:
    """In the user's sign."""
    standings, pairs, sign = history.standings, state.ledger.pair, history.sign
    revised: dict[NodeId, float] = {}

    def shown(node: NodeId) -> float:
        return revised[node] if node in revised else sign * pairs[node][1]

    notable = NOTABLE * standings.meter.noise.deviation
    unscored = None if state.ledger.has_start else ROOT  # its score in the tree is a placeholder
    for node in sorted(standings.changed):
        estimate = standings.estimate(node)
        if node == unscored or abs(estimate - shown(node)) > notable:
            revised[node] = estimate
    standings.changed.clear()

    top = history.top
    if standings.belief is not None and (leader := standings.leader(top)) is not None:
        # Unless the leader falls, only the top and what was just revised can be ahead of it.
        rivals = {top, *revised, *(standings.contenders() if leader != top or leader in revised else ())} - {leader}
        if max(map(shown, rivals), default=-math.inf) >= shown(leader):
            revised[leader] = lead = standings.estimate(leader)
            rivals = {*rivals, *standings.contenders()} - {leader}
            ahead = [node for node in sorted(rivals) if shown(node) >= lead and node not in history.outdated]
            revised |= {node: standings.estimate(node) for node in ahead}
    return {node: sign * one for node, one in revised.items() if node == unscored or sign * one != pairs[node][1]}
