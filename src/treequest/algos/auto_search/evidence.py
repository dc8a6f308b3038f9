"""What has happened on one problem, kept so that no question about it takes longer in a larger tree."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, TypeAlias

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

    effect: Effect
    ranking: Ranking = field(default_factory=list)  # of its open answers


@dataclass(slots=True)
class SameScore:
    """The answers with one score. They may well be one answer, so an edit of any counts for all."""

    answers: int = 0
    drafts: int = 0
    edits: int = 0


@dataclass(slots=True)
class ActionEvidence:
    effect: Effect
    answers: int = 0
    records: int = 0  # answers that beat the best before them
    repeats: int = 0  # answers with a score that another had already


@dataclass(slots=True)
class NodeEvidence:
    lineage: Lineage
    action: ActionEvidence
    parent: int = ROOT
    depth: int = 0
    score: float = -inf
    is_open: bool = False
    best_ancestor: int = ROOT
    first_ancestors: tuple[int, ...] = ()  # from its draft, at most three
    children: Ranking = field(default_factory=list)
    same_score: SameScore = field(default_factory=SameScore)
    is_repeat: bool = False
    is_record: bool = False


class Evidence:
    """One problem's tree, by the current scores. Higher is better, and a rejected answer's is -inf."""

    def __init__(self, new_effect: Callable[[str], Effect], target: float) -> None:
        self.target = target
        self.actions: dict[str, ActionEvidence] = defaultdict(lambda: ActionEvidence(new_effect("action on a problem")))
        # The root stays last, where its id of -1 finds it.
        self.nodes = [NodeEvidence(Lineage(new_effect("lineage")), self.actions[""])]
        self.running: Mapping[tuple[int, str], int] = {}
        self.reliability: dict[int | tuple[str, bool], Reliability] = {}  # by node, and by action and whether it drafts
        self.price_factor = RunningMean(1.0, 1)
        self.has_start = False
        self.size = 0  # answers
        self.latest_gain = ROOT
        self.best = -inf
        self.spread = 0.0  # from the start, or the median draft, to the best score
        self.to_target = 0.0  # from the best score, if there are both
        self.unit = 1.0
        self._new_effect = new_effect
        self._by_depth = [new_effect("depth on a problem") for _ in range(3)]  # of the parent: 0, 1, or more
        self._by_score: dict[float, SameScore] = defaultdict(SameScore)
        self._ranking: Ranking = []  # of the open answers, and the start
        self._leaders: Ranking = []  # the best of each lineage
        self._past_leaders = [ROOT]  # the best after each number of answers
        self._unrefined: Ranking = []  # drafts
        self._draft_scores: list[float] = []  # sorted, and each once, so that many crashes do not set the unit

    def is_draft(self, parent: int) -> bool:
        """Whether a call on `parent` writes from nothing."""
        return parent == ROOT and not self.has_start

    def effects(self, node: int) -> tuple[Effect, Effect]:
        """Those of a call on `node`, whatever its action."""
        answer = self.nodes[node]
        return self._by_depth[answer.depth if answer.depth < 2 else 2], answer.lineage.effect

    def distance(self, high: float, low: float) -> float:
        """In this problem's own unit, so that the scale of its scores does not matter."""
        return min((high - low) / self.unit, MAX_DISTANCE) if high > low else 0.0

    def progress(self) -> float:
        """The distance that the best score has risen over the later half of the answers."""
        return self.distance(self.best, self.nodes[self._past_leaders[self.size // 2]].score)

    def to_beat(self, parent: int) -> int:
        """The best of a node, its ancestors and its children. A new child that beats that one is a *gain*."""
        best, children = self._best_on_path(parent), self.nodes[parent].children
        return children[-1][1] if children and children[-1][0] > self.nodes[best].score else best

    def add(self, parent: int, action: str, score: float, is_open: bool) -> None:
        above = self.nodes[parent]
        if above.depth == 1 and above.is_open and not above.children:
            _remove(self._unrefined, (above.score, parent))
        above.same_score.edits += 1
        answer = NodeEvidence(above.lineage, self.actions[action], parent, above.depth + 1, score, is_open)
        answer.action.answers += 1
        if parent == ROOT:
            answer.lineage = Lineage(self._new_effect("lineage"))
        else:
            answer.best_ancestor = self._best_on_path(parent)
            answer.first_ancestors = (*above.first_ancestors, parent) if above.depth <= 3 else above.first_ancestors
        self.nodes.insert(-1, answer)
        self.size += 1
        self._enter(self.size - 1, 1)
        self._measure()

    def revise(self, node: int, score: float) -> None:
        """Change a node's score. The root's first makes it a start."""
        if node != ROOT or self.has_start:
            self._enter(node, -1)
        else:
            self.has_start = self.nodes[ROOT].is_open = True
        self.nodes[node].score = score
        self._enter(node, 1)
        self._measure()

    def shortlist(self) -> list[int]:
        """The few nodes that may deserve the next edit, the best first. In time every answer is among them."""
        if not self._ranking:
            return []
        leader, turn = self._ranking[-1][1], self.size * GOLDEN_RATIO % 1
        ancestors = (*self.nodes[leader].first_ancestors, self.nodes[leader].parent)
        listed = [leader, self.latest_gain, ancestors[self.size % len(ancestors)]]
        listed += [node for _, node in self._leaders[-2:] + self._unrefined[-1:]]
        listed += [each[int(turn * len(each))][1] for each in (self._ranking, self._leaders) if each]
        return [node for node in dict.fromkeys(listed) if self.nodes[node].is_open]

    def _best_on_path(self, node: int) -> int:
        answer = self.nodes[node]
        return answer.best_ancestor if self.nodes[answer.best_ancestor].score > answer.score else node

    def _enter(self, node: int, count: int) -> None:
        """Put a node's score into every count and ranking that it belongs in or, with a count of -1, take it out."""
        answer, change = self.nodes[node], insort if count > 0 else _remove
        entry, own = (answer.score, node), answer.lineage.ranking
        same = answer.same_score = self._by_score[answer.score]
        if count > 0:
            answer.is_repeat = same.answers > 0
            answer.is_record = node != ROOT and answer.score > self.nodes[self._past_leaders[node]].score > -inf
        answer.action.repeats += count * answer.is_repeat
        answer.action.records += count * answer.is_record
        same.answers, same.edits = same.answers + count, same.edits + count * len(answer.children)
        if answer.is_open:
            change(self._ranking, entry)
        if node == ROOT:
            return
        change(self.nodes[answer.parent].children, entry)
        if answer.depth == 1 and answer.score > -inf:
            same.drafts += count
            if same.drafts == (count > 0):
                change(self._draft_scores, answer.score)
        if answer.is_open:
            if own:
                _remove(self._leaders, own[-1])
            change(own, entry)
            if own:
                insort(self._leaders, own[-1])
            if answer.depth == 1 and not answer.children:
                change(self._unrefined, entry)

    def _measure(self) -> None:
        ranking, drafts = self._ranking, self._draft_scores
        self.best = best = ranking[-1][0] if ranking else -inf
        self._past_leaders[self.size :] = [ranking[-1][1] if ranking else ROOT]
        below = bisect_left(ranking, (best, ROOT))
        low = drafts[len(drafts) // 2] if drafts and not self.has_start else self.nodes[ROOT].score
        if not -inf < low < best:
            low = ranking[below - 1][0] if below else best
        self.spread = spread = best - low if -inf < low < best else 0.0
        self.to_target = left = self.target - best if 0 < self.target - best < inf else 0.0
        self.unit = spread + min(left, FAR * spread) or left or 1.0


def _remove(ordered: list[Any], entry: Any) -> None:
    del ordered[bisect_left(ordered, entry)]
