"""Which nodes tell the story of a search, and the connected tree that a limited number of them make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treequest.vis.snapshot import NodeSnapshot

_MILESTONES = 12
_RIVALS = 12
# A run of this many ancestors is drawn; a longer one becomes one dashed edge. The page's story.js does the same.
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
        self._sizes = [1] * len(nodes)
        # The best node in each subtree, the earliest of equals. The root has no score of its own.
        self._leaders = leaders = list(range(len(nodes)))
        standing = [(score, -node) for node, score in enumerate(self.scores)]
        standing[0] = (-math.inf, 0)
        for node in range(len(nodes) - 1, 0, -1):
            parent = self.parents[node]
            self._sizes[parent] += self._sizes[node]
            if standing[leaders[node]] > standing[leaders[parent]]:
                leaders[parent] = leaders[node]
        self.best = leaders[0]
        self.best_path = self._line(0)[1:]

    def order(self) -> list[int]:
        """Every node but the root, the most telling first.

        The best node and its path lead. Then these lists take turns: the highest scores, above all those that beat
        their parent's; the largest gains on the best so far; the milestones of the largest rival branches.
        """
        if not self.best:
            return []
        scores, sizes, leaders = np.array(self.scores), np.array(self._sizes), np.array(self._leaders)
        everyone, parents = np.arange(1, len(scores)), np.array(self.parents)
        heads = everyone[(leaders[1:] != leaders[parents[1:]]) & (sizes[1:] > max(4, len(sizes) / 50))]
        largest = heads[np.argsort(-sizes[heads], kind="stable")][:_RIVALS].tolist()
        rivals = [node for head in largest for node in _milestones(self._line(head), scores, 4)]
        by_score = everyone[np.argsort(-scores[1:], kind="stable")]
        improves = (scores > scores[parents]) | (parents == 0)
        turn = np.full(len(scores), np.inf)
        for ranked, pace in (
            (by_score[improves[by_score]], 1),
            (by_score, 6),
            (_records(everyone, scores), 3),
            (np.array(rivals, dtype=int), 0.7),
        ):
            turn[ranked] = np.minimum(turn[ranked], pace * np.arange(1, len(ranked) + 1))
        path = _milestones(self.best_path, scores, _MILESTONES)
        if len(self.best_path) <= 2 * _MILESTONES:
            path = list(dict.fromkeys(path + self.best_path[::-1]))
        turn[path] = np.arange(-len(path), 0)
        order: list[int] = (np.argsort(turn[1:], kind="stable") + 1).tolist()
        return order

    def _line(self, head: int) -> list[int]:
        """The nodes from `head` down to the best one below it."""
        line = [self._leaders[head]]
        while line[-1] != head:
            line.append(self.parents[line[-1]])
        return line[::-1]

    def fold(self, max_nodes: int | None) -> list[Drawn]:
        """At most `max_nodes` nodes, the root included, parents first."""
        if max_nodes is not None and max_nodes < 1:
            raise ValueError(f"max_nodes is {max_nodes}; it must be at least 1, or None for every node")
        whole = max_nodes is None or max_nodes >= len(self.nodes)
        shown = set(range(len(self.nodes))) if whole else self._choose(max_nodes or 1)
        best_path = {0, *self.best_path}
        drawn: list[Drawn] = []
        nearest: list[int] = []
        for index, (node, parent) in enumerate(zip(self.nodes, self.parents, strict=True)):
            above = nearest[parent] if index else -1
            nearest.append(len(drawn) if index in shown else above)
            if index in shown:
                skipped = node.depth - drawn[above].node.depth - 1 if index else 0
                drawn.append(Drawn(node, above, skipped, index in best_path, self.scores[self._leaders[index]]))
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


def _milestones(line: list[int], scores: np.ndarray, count: int) -> list[int]:
    """A line's last node, its first, and its largest gains."""
    return list(dict.fromkeys([line[-1], *_records(np.array(line), scores)[:count].tolist()]))[:count]


def _records(nodes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Those of `nodes` that beat all before them, the first one and then the largest gains.

    Late gains are small, yet they are what a long search is for, so a gain counts for more the longer it took.
    """
    halves = scores[nodes] / 2
    places = np.flatnonzero(halves[1:] > np.maximum.accumulate(halves)[:-1]) + 1
    gains = np.log(np.diff(halves[np.r_[0, places]])) + np.log(places) / 2
    return np.concatenate([nodes[:1], nodes[places[np.argsort(-gains, kind="stable")]]])
