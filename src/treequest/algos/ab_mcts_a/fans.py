"""The statistics that AB-MCTS-A draws from, updated along one path for each new node."""

from treequest.bayes.conjugate import Arms, Prior
from treequest.state import ROOT, Ledger
from treequest.types import NodeId


class Fan:
    """A node's children, or those that one action made. Moments are [count, sum, sum of squares]."""

    __slots__ = ("arms", "deeper", "open", "own")

    def __init__(self) -> None:
        self.own = [0.0, 0.0, 0.0]  # the children's scores: GEN
        self.deeper = [0.0, 0.0, 0.0]  # all scores below them: CONT
        self.open: list[NodeId] = []
        self.arms = Arms()  # a posterior for each of `open`


class Fans:
    """Each node's fan or, with `by_action`, its fan for each action."""

    def __init__(self, prior: Prior, by_action: bool) -> None:
        self.prior = prior
        self.by_action = by_action
        self.below: dict[NodeId, dict[str | None, Fan]] = {}
        self.subtree: list[list[float]] = []  # moments
        self._seat: list[tuple[Fan, int | None]] = []  # the fan that holds a node, and its arm there if it is open

    def add(self, columns: Ledger, node: NodeId) -> None:
        score, parent, posterior = columns.score[node], columns.parent, self.prior.posterior
        square = score * score
        fans = self.below.get(parent[node]) or self.below.setdefault(parent[node], {})
        key = columns.action[node] if self.by_action else None
        fan = fans.get(key) or fans.setdefault(key, Fan())
        own = fan.own
        own[0] += 1.0
        own[1] += score
        own[2] += square
        self.subtree.append([1.0, score, square])
        self._seat.append((fan, len(fan.open) if columns.is_open[node] else None))
        if columns.is_open[node]:
            fan.open.append(node)
            fan.arms.append(posterior(1.0, score, square))

        while (node := parent[node]) != ROOT:
            fan, arm = self._seat[node]
            subtree = self.subtree[node]
            for moments in (subtree, fan.deeper):
                moments[0] += 1.0
                moments[1] += score
                moments[2] += square
            if arm is not None:
                fan.arms.replace(arm, posterior(*subtree))
