"""Sums of scores, and keeping them for every subtree."""

from bisect import insort
from collections.abc import Iterator, Sequence
from math import inf
from typing import TypeAlias

from treequest.state import ROOT
from treequest.types import NodeId

# The count, sum and sum of squares of some scores, side by side in the bits of one integer; 0 is no scores. They are
# added and taken away with + and -, exactly and in any order. So an index that was revised equals one made anew, and
# a seeded search goes on alike from a checkpoint. Scores of minus infinity have a count of their own, and no sums.
Sums: TypeAlias = int

UNITS = 2.0**56  # in a score of 1
LARGEST_SCORE = 1e50  # no choice can tell a larger one from this

# Where each begins, after the count. The total is last, as it alone can be negative.
_REJECTED, _SQUARES, _TOTAL = 32, 64, 544
_COUNT_BITS, _SQUARES_BITS = (1 << _REJECTED) - 1, (1 << _TOTAL - _SQUARES) - 1
_REJECTED_BITS = _COUNT_BITS << _REJECTED
_SQUARE_UNITS = UNITS * UNITS


def bounded(score: float) -> float:
    return max(-LARGEST_SCORE, min(LARGEST_SCORE, score))


def sums_of(score: float) -> Sums:
    if not -LARGEST_SCORE <= score <= LARGEST_SCORE:
        return 1 << _REJECTED if score == -inf else sums_of(bounded(score))
    whole = int(score * UNITS)
    return (whole << _TOTAL) + (whole * whole << _SQUARES) + 1


def moments(sums: Sums) -> tuple[int, float, float]:
    """The count, sum and sum of squares."""
    return sums & _COUNT_BITS, (sums >> _TOTAL) / UNITS, (sums >> _SQUARES & _SQUARES_BITS) / _SQUARE_UNITS


def count_and_mean(sums: Sums, rejected_as: float = 0.0) -> tuple[int, float]:
    """Of all the scores, with `rejected_as` in place of minus infinity."""
    count, total = sums & _COUNT_BITS, (sums >> _TOTAL) / UNITS
    if sums & _REJECTED_BITS:
        count, total = count + rejected(sums), total + rejected(sums) * rejected_as
    return count, total / count if count else 0.0


def rejected(sums: Sums) -> int:
    return (sums & _REJECTED_BITS) >> _REJECTED


def scatter(sums: Sums) -> float:
    """The sum of squares about the mean, of the finite scores."""
    count, total = sums & _COUNT_BITS, sums >> _TOTAL
    return (count * (sums >> _SQUARES & _SQUARES_BITS) - total * total) / _SQUARE_UNITS / count if count else 0.0


def carry_up(changes: dict[NodeId, Sums], parent: Sequence[NodeId]) -> Iterator[tuple[NodeId, Sums]]:
    """Empty `changes` of nodes' own scores, and give each subtree's change, but for the root's.

    Children come before their parent, and each node once: a path for one new node, and one pass for a whole tree.
    """
    waiting = sorted(changes)
    while waiting:
        node = waiting.pop()
        change = changes.pop(node)
        yield node, change
        above = parent[node]
        if above in changes:
            changes[above] += change
        elif above != ROOT:
            changes[above] = change
            insort(waiting, above)
