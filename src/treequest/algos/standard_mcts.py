"""Monte Carlo tree search with a fixed branching factor."""

from math import exp, log, sqrt
from typing import Any

from treequest import checks
from treequest.algos.base import Metrics, Search
from treequest.algos.rounds import QueueAlgorithm, is_unexpanded
from treequest.state import ROOT, Ledger
from treequest.types import NodeId, StateT


class _Visits:
    """Per node, with the root last as in the ledger: its subtree's count and total, and its softmax terms."""

    def __init__(self) -> None:
        self.count = [0]
        self.total = [0.0]
        self.weight = [0.0]
        self.children_weight = [0.0]
        self.open_children: dict[NodeId, list[NodeId]] = {}

    def add(self, columns: Ledger, node: NodeId) -> None:
        score, parent, count, total = columns.score[node], columns.parent, self.count, self.total
        count.insert(-1, 1)
        total.insert(-1, score)
        self.weight.insert(-1, exp(score))
        self.children_weight.insert(-1, 0.0)
        self.children_weight[parent[node]] += self.weight[node]
        if columns.is_open[node]:
            self.open_children.setdefault(parent[node], []).append(node)
        while node != ROOT:
            node = parent[node]
            count[node] += 1
            total[node] += score


class StandardMCTS(QueueAlgorithm[StateT]):
    """Descend to a leaf by mean + c·prior·√(ln N / n), and expand it `samples_per_action` times per action."""

    def __init__(self, *, samples_per_action: int = 2, exploration_weight: float = sqrt(2)) -> None:
        self.samples_per_action = checks.whole_number(samples_per_action, "samples_per_action")
        self.exploration_weight = checks.number(exploration_weight, "exploration_weight", 0.0)

    def settings(self) -> dict[str, Any]:
        return {"samples_per_action": self.samples_per_action, "exploration_weight": self.exploration_weight}

    def plan_round(self, search: Search[StateT], actions: tuple[str, ...]) -> tuple[list[NodeId], int]:
        columns, visits = search.columns, search.index(_Visits)
        count, total, weight = visits.count, visits.total, visits.weight
        node = ROOT
        while children := visits.open_children.get(node):
            bonus = self.exploration_weight * sqrt(log(count[node])) / visits.children_weight[node]
            best, best_value = node, -1.0
            for child in children:
                n = count[child]
                value = total[child] / n + bonus * weight[child] / sqrt(n)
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
                "mean": visits.total[node] / visits.count[node],
                "prior": visits.weight[node] / visits.children_weight[parent[node]],
            }
            for node in range(search.columns.size)
        }
