"""What the scores of one evaluator say about a search's answers. Higher is better here, whatever the user's sign."""

import math
from collections import Counter
from itertools import pairwise

from treequest.bayes.belief import Belief
from treequest.bayes.noise import NoiseMeter, is_coarse
from treequest.scoring.flakiness import Flakiness
from treequest.state import ROOT
from treequest.types import NodeId

EARLY_REPEATS = 24
"""Until then the belief is built anew whenever the noise that it began with proves far off."""
FINE_TIE_CHANCE = 0.01


class ScoreEstimates:
    def __init__(self) -> None:
        self.scores: dict[NodeId, list[float]] = {}  # without rejections
        self.failures: Counter[NodeId] = Counter()  # evaluations that gave no verdict
        self.meter = NoiseMeter()
        self.flakiness = Flakiness()
        self.belief: Belief | None = None  # once two scores of one answer have differed
        self.changed: set[NodeId] = set()  # whose estimates may have moved; the reader empties it
        self.lowest, self.highest = math.inf, -math.inf
        self._first_scores: Counter[float] = Counter()  # with the rejections
        self._kin: dict[NodeId, NodeId] = {}  # the nearest ancestor that has a score
        self._early: list[tuple[NodeId, float]] = []  # every score, until the noise is known well

    @property
    def is_exact(self) -> bool:
        """As far as is known."""
        return self.belief is None and not self.flakiness.is_found

    def add_answer(self, node: NodeId, parent: NodeId) -> None:
        self._kin[node] = parent if parent in self.scores else self._kin.get(parent, ROOT)

    def add_score(self, node: NodeId, score: float) -> None:
        self.changed.add(node)
        self._first_scores[score] += not self.count(node)
        for one in self.flakiness.add(node, is_rejected=score == -math.inf):
            self.changed.add(one)
            if self.belief is not None and one in self.flakiness.barred:
                self.belief.park(one)
        if score == -math.inf:
            return
        scores = self.scores.setdefault(node, [])
        if scores:
            self.meter.add(scores[-1], score)
        scores.append(score)
        self.lowest, self.highest = min(self.lowest, score), max(self.highest, score)
        deviation, is_early = self.meter.noise.deviation, self.belief is None or self.meter.repeats < EARLY_REPEATS
        if is_early:
            self._early.append((node, score))
        if self.belief is not None and (not is_early or 0.4 < deviation / self.belief.first_noise < 2.5):
            self.belief.noise = deviation
            self._observe(self.belief, node, score)
        elif deviation:
            self.belief = Belief(origin=ROOT, usual_score=score, noise=deviation)
            for one, its_score in self._early:
                self._observe(self.belief, one, its_score)
            for one in self.flakiness.barred:
                self.belief.park(one)
            self.changed.update(self.scores)

    def _observe(self, belief: Belief, node: NodeId, score: float) -> None:
        if node != ROOT and node not in belief:
            belief.add(node, self._kin[node])
        belief.observe(node, score)

    def count(self, node: NodeId) -> int:
        """Its evaluations that gave a verdict."""
        return self.flakiness.passes[node] + self.flakiness.rejections[node]

    def tie_chance(self, score: float) -> float:
        """How likely an evaluator that is all noise would be to give this very score again."""
        count = self._first_scores[score]
        if count <= 1 and not is_coarse(score):
            return FINE_TIE_CHANCE
        return (count + 1) / (self._first_scores.total() + 2)

    def step(self) -> float:
        """The smallest gap between the scores seen."""
        scores = sorted(score for score in self._first_scores if score > -math.inf)
        return min((high - low for low, high in pairwise(scores)), default=0.0)

    def is_rejected(self, node: NodeId) -> bool:
        return node not in self.scores or node in self.flakiness.barred

    def estimate(self, node: NodeId) -> float:
        if self.is_rejected(node):
            return -math.inf
        return self.scores[node][0] if self.belief is None else self._within_reach(self.belief.mean(node))

    def contenders(self) -> dict[NodeId, float]:
        """The answers that the belief follows and that are not rejected, with their means."""
        means, barred = self.belief.means if self.belief else {}, self.flakiness.barred
        return {node: mean for node, mean in means.items() if node not in barred} if barred else means

    def leader(self, top: NodeId) -> NodeId | None:
        """The answer with the best estimate, given the first in the tree. None if all are rejected."""
        means = self.contenders()
        leader = max(means, key=means.__getitem__, default=None)
        if top in means or self.is_rejected(top):
            return leader
        if self.belief is not None:
            if leader is not None and self.belief.mean(top) <= means[leader]:
                return leader
            self.belief.follow(top)
        return top

    def _within_reach(self, mean: float) -> float:
        """So that marks out of ten never give an estimate of 10.1."""
        assert self.belief is not None
        level = self.belief.level
        return min(max(mean, self.lowest - max(level, 0)), self.highest - min(level, 0))
