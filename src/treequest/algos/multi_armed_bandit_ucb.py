"""A bandit over the actions, with no refinement."""

from math import sqrt
from typing import Any

from treequest.algos.actions import ucb_action
from treequest.algos.base import Algorithm, Expansion, Search
from treequest.common import checks
from treequest.state import ROOT
from treequest.types import StateT


class MultiArmedBanditUCBAlgo(Algorithm[StateT]):
    """Expand the root only: untried actions first, then the largest mean + c·√(ln N / n).

    Running trials count in n, so that a batch spreads over the actions.
    """

    def __init__(self, *, exploration_weight: float = sqrt(2)) -> None:
        self.exploration_weight = checks.number(exploration_weight, "exploration_weight", 0.0)

    def settings(self) -> dict[str, Any]:
        return {"exploration_weight": self.exploration_weight}

    def select(self, search: Search[StateT], actions: tuple[str, ...]) -> Expansion:
        running = {action: count for (_, action), count in search.in_flight.items()} if search.running else {}
        return ROOT, ucb_action(search, actions, self.exploration_weight, running)
