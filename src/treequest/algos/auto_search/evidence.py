"""What has happened on one problem, kept so that no question about it takes longer in a larger tree."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import TypeAlias

from treequest.algos.auto_search.prices import RunningMean
from treequest.algos.auto_search.reliability import Reliability
from treequest.bayes.regression import Effect
from treequest.state import ROOT

Ranking: TypeAlias = list[tuple[float, int]]  # sorted (score, node), so the newest of the best is last

FAR = 10.0  # in spreads: a target further off than this does not set the unit
MAX_DISTANCE = 2.0  # in units, so that a penalty of -1e9 is only a poor score
GOLDEN_RATIO = 0.6180339887  # its multiples visit all of a ranking evenly


@dataclass(slots=True)
class Lineage:
    """A child of the root, and all that was refined from it."""

    first: int
    effect: Effect
    ranking: Ranking = field(default_factory=list)  # of its open answers
    size: int = 0


@dataclass(slots=True)
class NodeEvidence:
    parent: int
    depth: int
    score: float
    is_open: bool
    lineage: Lineage
    place: int  # in its lineage
    same_score: Effect  # answers with one score may well be one answer, so what one shows counts for all
    best_ancestor: int
    children: Ranking = field(default_factory=list)


@dataclass(slots=True)
class ActionEvidence:
    effect: Effect
    answers: list[int] = field(default_factory=list)
    repeats: int = 0  # answers with a score that had been seen before
    standing: list[int] = field(default_factory=lambda: [0, 0])
    tries: list[int] = field(default_factory=lambda: [0, 0])


class Evidence:
    """One problem's tree, by the current scores. Higher is better, and a rejected answer's is -inf."""

    def __init__(self, new_effect: Callable[[str], Effect], target: float) -> None:
        self.target = target
        self.effect = new_effect("problem")
        self.by_depth = [new_effect("depth on a problem") for _ in range(3)]  # of the parent: 0, 1, or more
        root = NodeEvidence(ROOT, 0, -inf, False, Lineage(ROOT, new_effect("lineage")), 0, new_effect("score"), ROOT)
        self.nodes = [root]  # the root stays last, where its id of -1 finds it
        self.actions: dict[str, ActionEvidence] = {}
        self.running: Mapping[tuple[int, str], int] = {}
        self.reliability: dict[int | tuple[str, bool], Reliability] = {}  # by node, and by action and whether it drafts
        self.price_factor = RunningMean(1.0, 1)
        self.has_start = False
        self.size = self.stall = 0  # answers: in all, and since the best one
        self.best = self.median_draft = -inf
        self.spread = 0.0  # from the median draft to the best score
        self.to_target = 0.0  # from the best score, if there are both
        self.unit = 1.0
        self._new_effect = new_effect
        self._score_effects: dict[float, Effect] = {}
        self._ranking: Ranking = []  # of the open answers, and the start
        self._leaders: Ranking = []  # the best of each lineage
        self._unrefined: Ranking = []  # drafts
        self._first_scores: list[float] = []  # the different ones among the root and its children, sorted
        self.latest_gain = ROOT
        self.edits = Counter()

    def is_draft(self, parent: int) -> bool:
        """Whether a call on `parent` writes from nothing."""
        return parent == ROOT and not self.has_start

    def effects(self, node: int) -> tuple[Effect, ...]:
        """Those of a call on `node`, whatever its action."""
        answer = self.nodes[node]
        return self.effect, self.by_depth[min(answer.depth, 2)], answer.lineage.effect, answer.same_score

    def distance(self, high: float, low: float) -> float:
        """In this problem's own unit, so that the scale of its scores does not matter."""
        return min((high - low) / self.unit, MAX_DISTANCE) if high > low else 0.0

    def to_beat(self, parent: int) -> int:
        """The best of a node, its ancestors and its children. A new child that beats that one is a *gain*."""
        nodes = self.nodes
        node = nodes[parent]
        best = node.best_ancestor if nodes[node.best_ancestor].score > node.score else parent
        return node.children[-1][1] if node.children and node.children[-1][0] > nodes[best].score else best

    def stall_of(self, lineage: Lineage) -> int:
        """Its answers since its best one."""
        ranking = lineage.ranking
        return lineage.size - 1 - self.nodes[_first_best(ranking)].place if ranking else 0

    def add(self, parent: int, action: str, score: float, is_open: bool) -> None:
        above, node, by_action = self.nodes[parent], self.size, self.actions[action]
        by_action.answers.append(node)
        by_action.repeats += score in self._score_effects
        is_draft = self.is_draft(parent)
        usual = self.median_draft if is_draft else above.score
        by_action.standing[is_draft] += node and (score > usual) - (score < usual)
        self.edits[above.same_score] += 1
        by_action.tries[is_draft] += 1
        if above.depth == 1 and not above.children:
            _remove(self._unrefined, (above.score, parent))
        lineage = Lineage(node, self._new_effect("lineage")) if parent == ROOT else above.lineage
        ancestor = above.best_ancestor if self.nodes[above.best_ancestor].score > above.score else parent
        effect = self._score_effect(score)
        self.nodes.insert(-1, NodeEvidence(parent, above.depth + 1, score, is_open, lineage, lineage.size, effect, ancestor))
        self.size, lineage.size = node + 1, lineage.size + 1
        self._rank(node, insort)
        self._measure()

    def revise(self, node: int, score: float) -> None:
        """Change a node's score. The root's first makes it a start."""
        answer = self.nodes[node]
        self._rank(node, _remove)
        answer.score = score
        if node == ROOT:
            self.has_start = answer.is_open = True
        if not answer.children:
            answer.same_score = self._score_effect(score)
        self._rank(node, insort)
        self._measure()

    def shortlist(self) -> list[int]:
        """The few nodes that may deserve the next edit, the best first. In time every answer is among them."""
        if not self._ranking:
            return []
        leader, turn = self._ranking[-1][1], self.size * GOLDEN_RATIO % 1
        listed = [leader, self.nodes[leader].parent, self.nodes[leader].lineage.first, self.latest_gain]
        listed += [node for _, node in self._leaders[-3:] + self._unrefined[-1:]]
        listed += [each[int(turn * len(each))][1] for each in (self._ranking, self._leaders) if each]
        return [node for node in dict.fromkeys(listed) if self.nodes[node].is_open]

    def _score_effect(self, score: float) -> Effect:
        if score not in self._score_effects:
            self._score_effects[score] = self._new_effect("score")
        return self._score_effects[score]

    def _rank(self, node: int, change: Callable[[Ranking, tuple[float, int]], None]) -> None:
        """Put a node into every ranking that it belongs in, or take it out."""
        answer = self.nodes[node]
        entry, own = (answer.score, node), answer.lineage.ranking
        if answer.is_open:
            change(self._ranking, entry)
        if node == ROOT:
            return
        drafts = self.nodes[answer.parent].children
        change(drafts, entry)
        if answer.depth == 1 and answer.score > -inf:
            # Only different scores count, so that many crashes do not set the unit.
            at = bisect_left(drafts, (answer.score, ROOT))
            count = sum(score == answer.score for score, _ in drafts[at : at + 2])
            if change is insort and count == 1:
                insort(self._first_scores, answer.score)
            elif not count:
                self._first_scores.remove(answer.score)
        if answer.is_open:
            if own:
                _remove(self._leaders, own[-1])
            change(own, entry)
            if own:
                insort(self._leaders, own[-1])
            if answer.depth == 1 and not answer.children:
                change(self._unrefined, entry)

    def _measure(self) -> None:
        ranking, firsts = self._ranking, self._first_scores
        self.best = best = ranking[-1][0] if ranking else -inf
        below = bisect_left(ranking, (best, ROOT))
        self.stall = self.size - 1 - ranking[below][1] if ranking else self.size
        self.median_draft = low = firsts[len(firsts) // 2] if firsts else -inf
        if self.has_start:
            low = self.nodes[ROOT].score
        if not -inf < low < best:
            low = ranking[below - 1][0] if below else best
        self.spread = spread = best - low if -inf < low < best else 0.0
        self.to_target = left = self.target - best if 0 < self.target - best < inf else 0.0
        self.unit = spread + min(left, FAR * spread) or left or 1.0


def _first_best(ranking: Ranking) -> int:
    return ranking[bisect_left(ranking, (ranking[-1][0], ROOT))][1]


def _remove(ranking: Ranking, entry: tuple[float, int]) -> None:
    at = bisect_left(ranking, entry)
    if ranking[at : at + 1] == [entry]:
        del ranking[at]
