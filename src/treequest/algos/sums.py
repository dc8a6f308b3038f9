"""Sums of scores, and keeping them for every subtree."""

from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import inf

from treequest.state import ROOT
from treequest.types import NodeId

# Scores are summed as whole numbers of a tiny unit. Such sums are exact in any order, so that an index which was
# revised equals one made anew, and a seeded search goes on alike from a checkpoint.
UNITS = 2.0**64
_SQUARE_UNITS = UNITS * UNITS

# Larger scores would overflow when squared; no choice can tell them from this.
LARGEST_SCORE = 1e50


class Sums:
    """The count, sum and sum of squares of some scores. Those of minus infinity are only counted, as `rejected`."""

    __slots__ = ("count", "rejected", "squares", "total")

    def __init__(self, score: float | None = None) -> None:
        if score is None or score == -inf:
            self.count = self.total = self.squares = 0
            self.rejected = 0 if score is None else 1
        else:
            self.total = whole = int(UNITS * (score if -LARGEST_SCORE < score < LARGEST_SCORE else bounded(score)))
            self.count, self.squares, self.rejected = 1, whole * whole, 0

    def add(self, other: "Sums") -> None:
        self.count += other.count
        self.total += other.total
        self.squares += other.squares
        self.rejected += other.rejected

    def __sub__(self, other: "Sums") -> "Sums":
        rest = Sums()
        rest.count = self.count - other.count
        rest.total = self.total - other.total
        rest.squares = self.squares - other.squares
        rest.rejected = self.rejected - other.rejected
        return rest

    def moments(self) -> tuple[int, float, float]:
        """The count, sum and sum of squares."""
        return self.count, self.total / UNITS, self.squares / _SQUARE_UNITS

    def mean(self) -> float:
        return self.total / UNITS / self.count if self.count else 0.0

    def scatter(self) -> float:
        """The sum of squares about the mean."""
        return (self.count * self.squares - self.total * self.total) / _SQUARE_UNITS / self.count if self.count else 0.0


NO_SCORES = Sums()


def bounded(score: float) -> float:
    return max(-LARGEST_SCORE, min(LARGEST_SCORE, score))


class Changes(dict[NodeId, Sums]):
    """New and revised scores that have yet to reach the subtrees above them."""

    def note(self, node: NodeId, change: Sums) -> None:
        """`change` is this object's from now on."""
        if node in self:
            self[node].add(change)
        else:
            self[node] = change

    def carry_up(self, parent: Sequence[NodeId]) -> Iterator[tuple[NodeId, Sums]]:
        """Each node whose subtree has changed, but for the root, with that change. It leaves none behind.

        Children come before their parent, and each node once: a path for one new node, and one pass for a whole tree.
        """
        waiting = [-node for node in self]
        heapify(waiting)
        while waiting:
            node = -heappop(waiting)
            change = self.pop(node)
            yield node, change
            above = parent[node]
            if above in self:
                self[above].add(change)
            elif above != ROOT:
                self[above] = change
                heappush(waiting, -above)
