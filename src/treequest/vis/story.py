"""Which nodes tell the story of a search, and the connected tree that a limited number of them make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treequest.vis.snapshot import NodeSnapshot

_MILESTONES = 24
# A run of this many ancestors is drawn; a longer one becomes one dashed edge. The page's fold.js does the same.
_SHORT_RUN = 2


@dataclass(slots=True)
class Drawn:
    """A node of a folded tree. `parent` is the position of its nearest drawn ancestor, `skipped` nodes above it."""

    node: NodeSnapshot
    parent: int
    skipped: int
    on_best_path: bool
    promise: float  # the best score at or below it
    folded: int = 0


class Story:
    """A snapshot's nodes by position: the root is 0, and a parent comes before its children."""

    def __init__(self, nodes: Sequence[NodeSnapshot]) -> None:
        self.nodes = nodes
        self.parents = [-1 if node.parent_id is None else node.parent_id + 1 for node in nodes]
        self.scores = [node.score for node in nodes]
        self.best = max(range(1, len(nodes)), key=self.scores.__getitem__, default=0)
        self.sizes = [1] * len(nodes)
        for node in range(len(nodes) - 1, 0, -1):
            self.sizes[self.parents[node]] += self.sizes[node]
        self.best_path = []
        node = self.best
        while node > 0:
            self.best_path.append(node)
            node = self.parents[node]
        self.best_path.reverse()

    def order(self) -> list[int]:
        """Every node but the root, the most telling first.

        The best node and the milestones of its path lead. Then three lists take turns: the highest scores, the
        largest improvements on the best so far, and the side branches that took the most calls.
        """
        if not self.best:
            return []
        scores, sizes, parents = np.array(self.scores), np.array(self.sizes), np.array(self.parents)
        everyone = np.arange(1, len(scores))
        largest_child = np.zeros_like(sizes)
        np.maximum.at(largest_child, parents[1:], sizes[1:])
        side = everyone[(sizes[1:] > max(4, len(sizes) / 50)) & (sizes[1:] < largest_child[parents[1:]])]
        turn = np.full(len(scores), np.inf)
        for ranked, pace in (
            (everyone[np.argsort(-scores[1:], kind="stable")], 1),
            (_records(everyone, scores), 3),
            (side[np.argsort(-sizes[side], kind="stable")], 3),
        ):
            turn[ranked] = np.minimum(turn[ranked], pace * np.arange(1, len(ranked) + 1))
        path = np.array(self.best_path)
        rest = self.best_path[::-1] if len(path) <= _MILESTONES else []
        milestones = list(dict.fromkeys([self.best, *_records(path, scores), *rest]))[:_MILESTONES]
        turn[milestones] = np.arange(-len(milestones), 0)
        order: list[int] = (np.argsort(turn[1:], kind="stable") + 1).tolist()
        return order

    def fold(self, max_nodes: int | None) -> list[Drawn]:
        """At most `max_nodes` nodes, the root included, parents first."""
        if max_nodes is not None and max_nodes < 1:
            raise ValueError(f"max_nodes is {max_nodes}; it must be at least 1, or None for every node")
        whole = max_nodes is None or max_nodes >= len(self.nodes)
        shown = set(range(len(self.nodes))) if whole else self._choose(max_nodes or 1)
        best_path = {0, *self.best_path}
        promise = self.scores.copy()
        for index in range(len(promise) - 1, 0, -1):
            promise[self.parents[index]] = max(promise[self.parents[index]], promise[index])
        drawn: list[Drawn] = []
        nearest: list[int] = []
        for index, (node, parent) in enumerate(zip(self.nodes, self.parents, strict=True)):
            above = nearest[parent] if index else -1
            nearest.append(len(drawn) if index in shown else above)
            if index in shown:
                skipped = node.depth - drawn[above].node.depth - 1 if index else 0
                drawn.append(Drawn(node, above, skipped, index in best_path, promise[index]))
                if skipped:
                    drawn[above].folded -= skipped
            else:
                drawn[above].folded += 1
        return drawn

    def _choose(self, max_nodes: int) -> set[int]:
        shown, spanned = {0}, {0}
        for node in self.order():
            run = []
            junction = node
            while junction not in spanned:
                run.append(junction)
                junction = self.parents[junction]
            needed = {node, junction} - shown
            if len(run) <= _SHORT_RUN + 1 and len(shown) + len(needed.union(run)) <= max_nodes:
                needed.update(run)
            if len(shown) + len(needed) > max_nodes:
                break
            shown |= needed
            spanned.update(run)
        return shown


def _records(nodes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Those of `nodes` that beat all before them, the first one and then the largest gains.

    Late gains are small, yet they are what a long search is for, so a gain counts for more the longer it took.
    """
    halves = scores[nodes] / 2
    places = np.flatnonzero(halves[1:] > np.maximum.accumulate(halves)[:-1]) + 1
    gains = np.log(np.diff(halves[np.r_[0, places]])) + np.log(places) / 2
    return np.concatenate([nodes[:1], nodes[places[np.argsort(-gains, kind="stable")]]])
