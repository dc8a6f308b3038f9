"""The groups of scores that AB-MCTS-M fits, updated along one path for each new node."""

from collections.abc import Hashable

from treequest.bayes.mixed import Predictive
from treequest.state import ROOT, Ledger
from treequest.types import NodeId

# Larger scores would overflow when squared; no choice can tell them from this.
LARGEST_SCORE = 1e50


class Group:
    """Some scores: their size, mean and sum of squares about it, and how often the commonest value occurs."""

    __slots__ = ("_tally", "commonest", "mean", "scatter", "scores", "size")

    def __init__(self, keep_scores: bool = False) -> None:
        self.size = self.commonest = 0
        self.mean = self.scatter = 0.0
        self.scores: list[float] | None = [] if keep_scores else None
        self._tally: dict[float, int] | None = None

    def add(self, score: float, rounded: float) -> None:
        if self.size:
            if self._tally is None:  # most groups never get a second score
                self._tally = {round(self.mean, 2): 1}
            count = self._tally[rounded] = self._tally.get(rounded, 0) + 1
            if count > self.commonest:
                self.commonest = count
        else:
            self.commonest = 1
        self.size += 1
        change = score - self.mean
        self.mean += change / self.size
        self.scatter += change * (score - self.mean)
        if self.scores is not None:
            self.scores.append(score)


class Groups:
    """Under each node, a group for each child: its subtree's scores or, with `by_action`, those of each action."""

    def __init__(self, by_action: bool, keep_scores: bool) -> None:
        self._by_action = by_action
        self._keep_scores = keep_scores
        self.below: dict[str | None, dict[NodeId, dict[NodeId, Group]]] = {}
        self.of_action: dict[str, Group] = {}
        self.fits: dict[Hashable, Predictive] = {}  # shared by the asks between two results

    def add(self, columns: Ledger, node: NodeId) -> None:
        self.fits.clear()
        action, score = columns.action[node], max(-LARGEST_SCORE, min(LARGEST_SCORE, columns.score[node]))
        rounded = round(score, 2)
        if action not in self.of_action:
            self.of_action[action] = Group(self._keep_scores)
        self.of_action[action].add(score, rounded)
        below = self.below.setdefault(action if self._by_action else None, {})
        while node != ROOT:
            parent = columns.parent[node]
            groups = below.get(parent) or below.setdefault(parent, {})
            group = groups.get(node) or groups.setdefault(node, Group(self._keep_scores))
            group.add(score, rounded)
            node = parent
