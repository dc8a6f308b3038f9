"""The groups of scores that AB-MCTS-M fits."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from math import inf

from treequest.algos.sums import Sums, carry_up, moments, rejected, scatter, sums_of
from treequest.bayes.mixed import Predictive
from treequest.state import ROOT, Ledger
from treequest.types import NodeId


class Tally:
    """How often the commonest of some scores occurs, to two places."""

    __slots__ = ("_counts", "_values_by_count", "commonest")

    def __init__(self) -> None:
        self.commonest = 0
        self._counts: dict[float, int] = {}
        self._values_by_count: defaultdict[int, int] = defaultdict(int)  # how many occur at least so often

    def add(self, rounded: float) -> None:
        count = self._counts[rounded] = self._counts.get(rounded, 0) + 1
        self._values_by_count[count] += 1
        if count > self.commonest:
            self.commonest = count

    def remove(self, rounded: float) -> None:
        count = self._counts[rounded]
        self._counts[rounded] -= 1
        self._values_by_count[count] -= 1
        if not self._values_by_count[count]:
            self.commonest -= 1


class Group:
    """The scores in the subtree of `top` that `action` made, or with None all of them."""

    __slots__ = ("action", "mean", "rejected", "scatter", "size", "sums", "tally", "top")

    def __init__(self, top: NodeId = ROOT, action: str | None = None) -> None:
        self.top, self.action = top, action
        self.sums: Sums = 0
        self.size = self.rejected = 0
        self.mean = self.scatter = 0.0  # of those that were not rejected
        self.tally: Tally | None = None  # made when first needed, as one for each node of a chain would be quadratic

    def change(self, change: Sums) -> None:
        self.sums += change
        count, total, _ = moments(self.sums)
        self.rejected = rejected(self.sums)
        self.size, self.mean, self.scatter = count + self.rejected, total / (count or 1), scatter(self.sums)

    def scores(self, columns: Ledger) -> Iterator[float]:
        stack = [self.top] if self.size else []
        while stack:
            node = stack.pop()
            stack += columns.children[node]
            if node != ROOT and self.action in (None, columns.action[node]):
                yield columns.score[node]


class Groups:
    """A group for each action, and one for each node's subtree: under None or, with `by_action`, under each action."""

    def __init__(self, by_action: bool) -> None:
        self.of_node: defaultdict[str | None, dict[NodeId, Group]] = defaultdict(dict)
        self.of_action: dict[str, Group] = {}
        self.fits: dict[Hashable, Predictive] = {}  # shared by the asks between two results
        self.rejected = 0  # scores of minus infinity
        self._by_action = by_action
        self._changes: defaultdict[str | None, dict[NodeId, Sums]] = defaultdict(dict)  # not yet carried up
        self._has_tallies = False
        self._lowest: float | None = None  # until it is asked for

    def add(self, columns: Ledger, node: NodeId) -> None:
        if (action := columns.action[node]) not in self.of_action:
            self.of_action[action] = Group(ROOT, action)
        self.revise(columns, node, None)

    def revise(self, columns: Ledger, node: NodeId, before: float | None) -> None:
        self.fits.clear()
        action, score = columns.action[node], columns.score[node]
        key = action if self._by_action else None
        change = sums_of(score) - (0 if before is None else sums_of(before))
        self.of_action[action].change(change)
        self.rejected += (score == -inf) - (before == -inf)
        self._changes[key][node] = change
        if self._lowest is not None and -inf < score <= self._lowest:
            self._lowest = score
        elif before == self._lowest:
            self._lowest = None
        if self._has_tallies:
            groups, rounded = self.of_node[key], round(score, 2)
            while node != ROOT:
                if (group := groups.get(node)) and group.tally:
                    if before is not None:
                        group.tally.remove(round(before, 2))
                    group.tally.add(rounded)
                node = columns.parent[node]

    def settle(self, columns: Ledger) -> None:
        while self._changes:
            key, changes = self._changes.popitem()
            groups = self.of_node[key]
            for node, change in carry_up(changes, columns.parent):
                (groups.get(node) or groups.setdefault(node, Group(node, key))).change(change)

    def children(self, columns: Ledger, node: NodeId, action: str | None = None) -> list[Group]:
        groups = self.of_node[action]
        return [groups[child] for child in columns.children[node] if child in groups]

    def commonest(self, columns: Ledger, group: Group) -> int:
        if group.tally is None:
            group.tally, self._has_tallies = Tally(), True
            for score in group.scores(columns):
                group.tally.add(round(score, 2))
        return group.tally.commonest

    def lowest(self, columns: Ledger) -> float:
        """The lowest score of an answer that was not rejected; infinity if there is none."""
        if self._lowest is None:
            self._lowest = min((score for score in columns.score[:-1] if score > -inf), default=inf)
        return self._lowest
