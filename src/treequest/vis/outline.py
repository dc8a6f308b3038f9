"""Which nodes say the most about a search, and the connected tree that a limited number of them make."""

import math
from collections import Counter
from collections.abc import Sequence

from treequest.common import checks
from treequest.vis.snapshot import VisualizationSnapshot

_MILESTONES = 12
_BRANCHES = 12
# A run of this many ancestors is drawn; a longer one becomes one dashed edge. The page's outline.js does the same.
_SHORT_RUN = 2


class Outline:
    """A snapshot's nodes by position: the root is 0, and a parent comes before its children."""

    def __init__(self, snapshot: VisualizationSnapshot) -> None:
        result, self.scores = snapshot.result, snapshot.scores()
        self.parents = [-1 if node.parent_id is None else node.parent_id + 1 for node in snapshot.nodes]
        self.best = None if result.best_node is None else result.best_node + 1
        # The answer that led at the end, where another was returned.
        self.leader = None if result.leader in (None, -1, result.best_node) else (result.leader or 0) + 1
        # Higher is better, and a node with no score is level with the worst that has one.
        sign = -1 if result.minimize else 1
        worst = min((sign * score for score in self.scores if score is not None), default=0.0)
        self.signed = [worst if score is None else sign * score for score in self.scores]
        self._sizes = [1] * len(self.scores)
        # The best node in each subtree, the earliest of equals. What the search returned beats all, or else its leader.
        self.best_below = best_below = list(range(len(self.scores)))
        ranks = [(score, self.scores[node] is not None, -node) for node, score in enumerate(self.signed)]
        ranks[self.best or self.leader or 0] = (math.inf, True, 0)
        ranks[0] = (-math.inf, False, 0)
        for node in range(len(ranks) - 1, 0, -1):
            parent = self.parents[node]
            self._sizes[parent] += self._sizes[node]
            if ranks[best_below[node]] > ranks[best_below[parent]]:
                best_below[parent] = best_below[node]

    def order(self) -> list[int]:
        """Every node but the root, the most telling first.

        The best node and its path lead. Then these lists take turns: the highest scores, above all those that beat
        their parent's; the largest gains on the best so far; the milestones of the largest other branches.
        """
        scores, sizes, parents, best_below = self.signed, self._sizes, self.parents, self.best_below
        nodes, least = range(1, len(scores)), max(4, len(scores) / 50)
        heads = [node for node in nodes if sizes[node] > least and best_below[node] != best_below[parents[node]]]
        largest = sorted(heads, key=sizes.__getitem__, reverse=True)[:_BRANCHES]
        by_score = sorted(nodes, key=scores.__getitem__, reverse=True)
        lists = [
            ([node for node in by_score if not parents[node] or scores[node] > scores[parents[node]]], 1),
            (by_score, 6),
            (self._new_bests(nodes), 3),
            ([node for head in largest for node in self._milestones(self.path_down(head), 4)], 0.7),
        ]
        turns = sorted([(pace * place, node) for ranked, pace in lists for place, node in enumerate(ranked, 1)])
        path = self.path_down(0)[1:]
        first = self._milestones(path, _MILESTONES) + (path[::-1] if len(path) <= 2 * _MILESTONES else [])
        return list(dict.fromkeys(first + [node for _, node in turns]))

    def path_down(self, head: int) -> list[int]:
        """The nodes from `head` to the best one below it."""
        path = [self.best_below[head]]
        while path[-1] != head:
            path.append(self.parents[path[-1]])
        return path[::-1]

    def _milestones(self, path: list[int], count: int) -> list[int]:
        """A path's last node, its first, and its largest gains."""
        return list(dict.fromkeys(path[-1:] + self._new_bests(path)))[:count]

    def _new_bests(self, nodes: Sequence[int]) -> list[int]:
        """Those of `nodes` that beat all before them, the first one and then the largest gains.

        Late gains are small, yet they are what a long search is for, so a gain counts for more the longer it took.
        """
        gains, best = {}, -math.inf
        for place, node in enumerate(nodes):
            if self.signed[node] > best:
                gains[node] = (self.signed[node] - best) * math.sqrt(place or 1)
                best = self.signed[node]
        return sorted(gains, key=gains.__getitem__, reverse=True)

    def fold(self, max_nodes: int | None) -> tuple[dict[int, int], Counter[int]]:
        """At most `max_nodes` nodes, parents first: each one's nearest drawn ancestor, and how many it hides."""
        nodes = range(len(self.scores))
        most = len(nodes) if max_nodes in (None, math.inf) else checks.whole_number(max_nodes, "max_nodes")
        shown, spanned = (set(nodes), set(nodes)) if most >= len(nodes) else self._choose(most)
        nearest = [0]  # for each node, itself if it is drawn, and otherwise its nearest drawn ancestor
        for node in nodes[1:]:
            nearest.append(node if node in shown else nearest[self.parents[node]])
        above = {node: nearest[self.parents[node]] if node else -1 for node in sorted(shown)}
        return above, Counter(nearest[node] for node in nodes if node not in spanned)

    def _choose(self, max_nodes: int) -> tuple[set[int], set[int]]:
        """The nodes to draw, and those together with the ones that their edges skip."""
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
        return shown, spanned
