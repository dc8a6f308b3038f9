"""Which nodes say the most about a search, and the connected tree that a limited number of them make."""

import math
from dataclasses import dataclass

import numpy as np

from treequest import checks
from treequest.vis.snapshot import NodeSnapshot, VisualizationSnapshot

_MILESTONES = 12
_RIVALS = 12
# A run of this many ancestors is drawn; a longer one becomes one dashed edge. The page's outline.js does the same.
_SHORT_RUN = 2


@dataclass(slots=True)
class Drawn:
    """A node of a folded tree. `parent` is the position of its nearest drawn ancestor, `skipped` nodes above it."""

    node: NodeSnapshot
    parent: int
    skipped: int
    on_best_path: bool
    promise: float  # the merit of the best node at or below it
    folded: int = 0


class Outline:
    """A snapshot's nodes by position: the root is 0, and a parent comes before its children."""

    def __init__(self, snapshot: VisualizationSnapshot) -> None:
        self.nodes = nodes = snapshot.nodes
        self.parents = [-1 if node.parent_id is None else node.parent_id + 1 for node in nodes]
        self.scores = snapshot.scores()
        self.best = None if snapshot.result.best_node is None else snapshot.result.best_node + 1
        # Higher is better, and a node with no score is level with the worst that has one.
        sign = -1 if snapshot.result.minimize else 1
        worst = min((sign * score for score in self.scores if score is not None), default=0.0)
        self._merits = [worst if score is None else sign * score for score in self.scores]
        self._sizes = [1] * len(nodes)
        # The best node in each subtree, the earliest of equals. What the search returned beats all.
        self._leaders = leaders = list(range(len(nodes)))
        standing = [(merit, self.scores[node] is not None, -node) for node, merit in enumerate(self._merits)]
        standing[0] = (-math.inf, False, 0)
        if self.best:
            standing[self.best] = (math.inf, True, 0)
        for node in range(len(nodes) - 1, 0, -1):
            parent = self.parents[node]
            self._sizes[parent] += self._sizes[node]
            if standing[leaders[node]] > standing[leaders[parent]]:
                leaders[parent] = leaders[node]
        self.best_path = self._line(0)[1:] if self.best else []

    def order(self) -> list[int]:
        """Every node but the root, the most telling first.

        The best node and its path lead. Then these lists take turns: the highest scores, above all those that beat
        their parent's; the largest gains on the best so far; the milestones of the largest rival branches.
        """
        if len(self.nodes) == 1:
            return []
        scores, sizes, leaders = np.array(self._merits), np.array(self._sizes), np.array(self._leaders)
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
            (_new_bests(everyone, scores), 3),
            (np.array(rivals, dtype=int), 0.7),
        ):
            turn[ranked] = np.minimum(turn[ranked], pace * np.arange(1, len(ranked) + 1))
        leading = self._line(0)[1:]
        path = _milestones(leading, scores, _MILESTONES)
        if len(leading) <= 2 * _MILESTONES:
            path = list(dict.fromkeys(path + leading[::-1]))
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
        most = len(self.nodes) if max_nodes in (None, math.inf) else checks.whole_number(max_nodes, "max_nodes")
        shown = set(range(len(self.nodes))) if most >= len(self.nodes) else self._choose(most)
        best_path = {0, *self.best_path}
        drawn: list[Drawn] = []
        nearest: list[int] = []
        for index, (node, parent) in enumerate(zip(self.nodes, self.parents, strict=True)):
            above = nearest[parent] if index else -1
            nearest.append(len(drawn) if index in shown else above)
            if index in shown:
                skipped = node.depth - drawn[above].node.depth - 1 if index else 0
                promise = self._merits[self._leaders[index]]
                drawn.append(
                    Drawn(node=node, parent=above, skipped=skipped, on_best_path=index in best_path, promise=promise)
                )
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
    return list(dict.fromkeys([line[-1], *_new_bests(np.array(line), scores)[:count].tolist()]))[:count]


def _new_bests(nodes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Those of `nodes` that beat all before them, the first one and then the largest gains.

    Late gains are small, yet they are what a long search is for, so a gain counts for more the longer it took.
    """
    halves = scores[nodes] / 2
    places = np.flatnonzero(halves[1:] > np.maximum.accumulate(halves)[:-1]) + 1
    gains = np.log(np.diff(halves[np.r_[0, places]])) + np.log(places) / 2
    return np.concatenate([nodes[:1], nodes[places[np.argsort(-gains, kind="stable")]]])
