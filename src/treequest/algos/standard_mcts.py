"""Monte Carlo tree search with a fixed branching factor."""

from collections import defaultdict
from math import exp, inf, log, sqrt
from typing import Any

from treequest.algos.base import Metrics, Search
from treequest.algos.rounds import QueueAlgorithm, is_unexpanded
from treequest.algos.sums import UNITS, Sums, carry_up, count_and_mean, sums_of
from treequest.common import checks
from treequest.state import ROOT, Ledger
from treequest.types import NodeId, StateT


class _Visits:
    """By node id: its subtree's count and mean score, and the terms of its softmax among its siblings."""

    def __init__(self) -> None:
        self.count: list[int] = []
        self.mean: list[float] = []
        self.weight: list[int] = []  # in whole units, so that their sums are exact
        self.children_weight: defaultdict[NodeId, int] = defaultdict(int)
        self.open_children: dict[NodeId, list[NodeId]] = {}
        self._subtree: list[Sums] = []
        self._changes: dict[NodeId, Sums] = {}  # not yet carried up

    def add(self, columns: Ledger, node: NodeId) -> None:
        self.count.append(0)
        self.mean.append(0.0)
        self.weight.append(0)
        self._subtree.append(0)
        if columns.is_open[node]:
            self.open_children.setdefault(columns.parent[node], []).append(node)
        self._changes[node] = sums_of(columns.score[node])
        self._weigh(columns, node)

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        self._changes[node] = sums_of(columns.score[node]) - sums_of(before)
        self._weigh(columns, node)

    def settle(self, columns: Ledger) -> None:
        for node, change in carry_up(self._changes, columns.parent):
            self._subtree[node] += change
            self.count[node], self.mean[node] = count_and_mean(self._subtree[node])

    def _weigh(self, columns: Ledger, node: NodeId) -> None:
        weight = int(exp(columns.score[node]) * UNITS) or 1
        self.children_weight[columns.parent[node]] += weight - self.weight[node]
        self.weight[node] = weight


class StandardMCTS(QueueAlgorithm[StateT]):
    """Descend to a leaf by mean + c·prior·√(ln N / n), and expand it `samples_per_action` times per action."""

    def __init__(self, *, samples_per_action: int = 2, exploration_weight: float = sqrt(2)) -> None:
        self.samples_per_action = checks.whole_number(samples_per_action, "samples_per_action")
        self.exploration_weight = checks.number(exploration_weight, "exploration_weight", 0.0)

    def settings(self) -> dict[str, Any]:
        return {"samples_per_action": self.samples_per_action, "exploration_weight": self.exploration_weight}

    def plan_round(self, search: Search[StateT], actions: tuple[str, ...]) -> tuple[list[NodeId], int]:
        columns, visits = search.columns, search.index(_Visits)
        count, mean, weight = visits.count, visits.mean, visits.weight
        node = ROOT
        while children := visits.open_children.get(node):
            visited = columns.size if node == ROOT else count[node]
            bonus = self.exploration_weight * sqrt(log(visited)) / visits.children_weight[node]
            best, best_value = node, -inf
            for child in children:
                n = count[child]
                value = mean[child] + bonus * weight[child] / sqrt(n)
                if value > best_value and (n > 1 or is_unexpanded(columns, child)):
                    best, best_value = child, value
            if best == node:
                break
            node = best
        return [node], self.samples_per_action

    @classmethod
    def node_metrics(cls, search: Search[StateT]) -> Metrics:
        visits, parent = search.index(_Visits), search.columns.parent
        return {
            node: {
                "visits": visits.count[node],
                "mean": search.columns.as_reward(visits.mean[node]),
                "prior": visits.weight[node] / visits.children_weight[parent[node]],
            }
            for node in range(search.columns.size)
        }
