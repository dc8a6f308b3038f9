"""What AB-MCTS-A draws from at each node."""

from treequest.algos.sums import Changes, Sums
from treequest.bayes.conjugate import Arms, Prior
from treequest.state import Ledger
from treequest.types import NodeId


class Siblings:
    """A node's children, or those that one action made."""

    __slots__ = ("arms", "open", "own", "subtrees")

    def __init__(self) -> None:
        self.own = Sums()  # their own scores: GEN
        self.subtrees = Sums()  # those and all below them; the difference is CONT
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
        self._changes = Changes()

    def add(self, columns: Ledger, node: NodeId) -> None:
        parent, key = columns.parent[node], columns.action[node] if self._by_action else None
        below = self.below.get(parent) or self.below.setdefault(parent, {})
        siblings = below.get(key) or below.setdefault(key, Siblings())
        self._place.append((siblings, len(siblings.open) if columns.is_open[node] else None))
        if columns.is_open[node]:
            siblings.open.append(node)
        self.subtree.append(Sums())
        self._changes[node] = change = Sums(columns.score[node])
        siblings.own.add(change)

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        change = Sums(columns.score[node]) - Sums(before)
        self._place[node][0].own.add(change)
        self._changes.note(node, change)

    def settle(self, columns: Ledger) -> None:
        posterior = self._prior.posterior
        for node, change in self._changes.carry_up(columns.parent):
            (siblings, arm), subtree = self._place[node], self.subtree[node]
            siblings.subtrees.add(change)
            subtree.add(change)
            if arm is not None:
                siblings.arms.put(arm, posterior(*subtree.moments()))
