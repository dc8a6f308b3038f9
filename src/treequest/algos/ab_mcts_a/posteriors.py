"""What AB-MCTS-A draws from at each node."""

from treequest.algos.sums import Sums, carry_up, moments, sums_of
from treequest.bayes.conjugate import Arms, Prior
from treequest.state import ROOT, Ledger
from treequest.types import NodeId


class Siblings:
    """A node's children, or those that one action made."""

    __slots__ = ("arms", "deeper", "open", "own")

    def __init__(self) -> None:
        self.own: Sums = 0  # their own scores: GEN
        self.deeper: Sums = 0  # all scores below them: CONT
        self.open: list[NodeId] = []
        self.arms = Arms()  # a posterior for each of `open`


class Posteriors:
    """The siblings below each node: all as one under None or, with `by_action`, under the action that made them."""

    def __init__(self, prior: Prior, by_action: bool) -> None:
        self.below: dict[NodeId, dict[str | None, Siblings]] = {}
        self.subtree: list[Sums] = []
        self._prior = prior
        self._by_action = by_action
        self._place: list[tuple[Siblings, int | None]] = []  # a node's siblings, and its arm if it is open
        self._changes: dict[NodeId, Sums] = {}  # not yet carried up

    def add(self, columns: Ledger, node: NodeId) -> None:
        parent, key = columns.parent[node], columns.action[node] if self._by_action else None
        below = self.below.get(parent) or self.below.setdefault(parent, {})
        siblings = below.get(key) or below.setdefault(key, Siblings())
        self._place.append((siblings, len(siblings.open) if columns.is_open[node] else None))
        if columns.is_open[node]:
            siblings.open.append(node)
        self.subtree.append(0)
        self._changes[node] = change = sums_of(columns.score[node])
        siblings.own += change

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        change = sums_of(columns.score[node]) - sums_of(before)
        self._place[node][0].own += change
        self._changes[node] = change

    def settle(self, columns: Ledger) -> None:
        posterior, parent, place, subtree = self._prior.posterior, columns.parent, self._place, self.subtree
        for node, change in carry_up(self._changes, parent):
            siblings, arm = place[node]
            subtree[node] += change
            if arm is not None:
                siblings.arms.put(arm, posterior(*moments(subtree[node])))
            if parent[node] != ROOT:
                place[parent[node]][0].deeper += change
