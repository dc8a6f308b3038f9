"""Each new answer against the leader, on shared examples, for as long as another example may change the outcome.

Higher is better here, and an example is its number. An example on which answers have often differed is taken to show
that much more of a difference, so those go first.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from treequest.bayes.belief import expected_excess
from treequest.state import ROOT
from treequest.types import NodeId

CHANGE = 0.16
"""The spread of an edit's true change, in standard deviations of its change on one example."""
PATIENCE = 0.05
"""A race goes on while it gains more for each evaluation than this share of the spread would for each new answer."""
USUAL_EVALUATIONS = 20
SHRINKAGE = 1.5
"""What the usual example counts for, in comparisons, when one example's own record is judged."""
LUCK_SHARE, LUCK_KEPT = 0.3, 0.6
"""A leader won partly by luck on some examples, and its children inherit only some of that. They are forgiven this
share of it, of which so much is left after the next change of the lead."""
SHORTEST, LONGEST = 4, 400  # examples in a race
UNRIVALLED = 12  # examples for an answer that has no leader to beat
AT_ONCE = 8
MOST_FAILURES = 3
"""Of an example that has never given a score, or of an answer on examples that have. Where others fail too, an answer
may fail this many times as often."""


@dataclass(slots=True)
class _Challenge:
    """One answer's race against the present leader."""

    lead: float  # of its parent, as expected before any example
    order: list[int] = field(default_factory=list)  # the examples still to compare on, last first
    waiting: set[int] = field(default_factory=set)  # those taken from it, which lack one of the two scores
    differences: dict[int, float] = field(default_factory=dict)
    total: float = 0.0  # of the differences
    weight: float = 0.0  # of their examples


class Race:
    """It estimates each answer's `estimate`: its gain over the first leader."""

    def __init__(self, size: int, call_price: float) -> None:
        self.scores: dict[NodeId, dict[int, float]] = {}
        self.estimates: dict[NodeId, float] = {}  # once a race has ended; minus infinity for a rejected answer
        self.challenges: dict[NodeId, _Challenge] = {}
        self.ended: list[NodeId] = []  # the reader empties it
        self.leader: NodeId | None = None
        self.lowest, self.highest = math.inf, -math.inf
        self.call_price = call_price  # in evaluations
        self.weights = np.ones(size)  # by example
        self._parents: dict[NodeId, NodeId] = {}
        self._excluded: dict[NodeId, set[int]] = {}  # the examples that failed for it, or that it was made from
        self._studied: dict[NodeId, set[int]] = {}  # those that it or an ancestor was made from
        self._failed: dict[NodeId, set[int]] = {}
        self._failures = np.zeros(size)  # by example; minus infinity once it has given a score
        self._squares, self._comparisons = np.zeros(size), np.zeros(size)  # of differences, by example
        self._first_squares, self._firsts = 0.0, 0  # of each example's first, which nothing had singled out
        self._luck: dict[int, float] = {}

    def add_answer(self, node: NodeId, parent: NodeId, shown: Collection[int]) -> None:
        """`shown` are the examples whose feedback it was made from. They are no evidence for it."""
        self.scores[node], self._parents[node], self._excluded[node], self._failed[node] = {}, parent, {*shown}, set()
        self._studied[node] = self._studied.get(parent, set()).union(shown)
        self._challenge(node)

    def add_score(self, node: NodeId, example: int, score: float | None) -> None:
        """None for an evaluation that failed."""
        if score is None:
            self._fail(node, example)
        elif score == -math.inf:
            self.reject(node)
        else:
            self.scores[node][example], self._failures[example] = score, -math.inf
            self.lowest, self.highest = min(self.lowest, score), max(self.highest, score)
        for rival in list(self.challenges) if node == self.leader else [node]:
            if rival in self.challenges:
                self._compare(rival, example)

    def reject(self, node: NodeId) -> None:
        self.estimates[node] = -math.inf
        self.challenges.pop(node, None)
        self.ended.append(node)
        if node == self.leader:
            best = max(self.estimates, key=self.estimates.__getitem__)
            self._lead(best if self.estimates[best] > -math.inf else None)

    def forget_scores(self) -> None:
        """The evaluator has changed. The estimates stay, as the best guess that there is."""
        self.scores, self._luck = {node: {} for node in self.scores}, {}
        self.lowest, self.highest, self._first_squares, self._firsts = math.inf, -math.inf, 0.0, 0
        self._squares[:] = self._comparisons[:] = 0
        self._lead(self.leader)

    def next_look(self, running: Collection[object]) -> tuple[NodeId, int] | None:
        """For the oldest race that has room for one. `running` has such pairs."""
        for node, challenge in self.challenges.items():
            sides = self._sides(node)
            while True:
                for example in challenge.waiting:
                    for side in sides:
                        if example not in self.scores[side] and (side, example) not in running:
                            return side, example
                if not challenge.order or len(challenge.waiting) >= (AT_ONCE if running else 1):
                    break
                challenge.waiting.add(challenge.order.pop())
        return None

    def untried(self, node: NodeId, first: int) -> list[int]:
        """Those of the first examples that it has not been run on."""
        scores, failed = self.scores[node], self._failed[node]
        return [one for one in range(min(len(self.weights), first)) if not (one in scores or one in failed)]

    def is_new(self, example: int) -> bool:
        return bool(self._failures[example] >= 0)

    def best(self) -> NodeId | None:
        """The leader, or one that was ahead of it when its race was cut short."""
        begun = [node for node, one in self.challenges.items() if len(one.differences) >= SHORTEST]
        return max([*([] if self.leader is None else [self.leader]), *begun], key=self.estimate, default=None)

    def estimate(self, node: NodeId) -> float:
        """Also while its race goes on."""
        if node in self.estimates:
            return self.estimates[node]
        if self.leader is None:
            return 0.0 if self.scores[node] else -math.inf
        return self.estimates[self.leader] + self._belief(self.challenges[node])[0]

    def expected_below(self, parent: NodeId) -> float:
        """What to expect of a new answer. An edit does a little harm, more often than not."""
        if self.leader is None:
            return -math.inf
        return self.estimates[self.leader] + self._lead_of(parent) - self._spread / 2

    def total_gain(self, node: NodeId) -> float:
        """Its estimate, for each example that both it and the start have a score on."""
        shared = self.scores[node].keys() & self.scores.get(ROOT, {}).keys()
        return len(shared) * (self.estimate(node) - self.estimate(ROOT)) if shared else 0.0

    @property
    def _variance(self) -> float:
        """Of the difference between two answers on a usual example."""
        span = self.highest - self.lowest if self.highest > self.lowest else 1.0
        return (self._first_squares + 0.6 * span * span) / (self._firsts + 4)

    @property
    def _spread(self) -> float:
        return CHANGE * math.sqrt(self._variance)

    def _sides(self, node: NodeId) -> tuple[NodeId, ...]:
        return (node,) if self.leader is None else (self.leader, node)

    def _lead_of(self, parent: NodeId) -> float:
        """Of an answer over the leader, as far as it tells of its children. A repair owes it nothing."""
        if self.leader is None:
            return 0.0
        lead = self.estimates.get(parent, -math.inf) - self.estimates[self.leader]
        return min(lead, 0.0) if lead > -math.inf else 0.0

    def _challenge(self, node: NodeId) -> None:
        sides, variance = self._sides(node), self._variance
        self.weights = (self._squares + SHRINKAGE * variance) / ((self._comparisons + SHRINKAGE) * variance)
        worth = self.weights * (self._failures < MOST_FAILURES)
        for side in sides:
            worth[list(self.scores[side])] *= 2  # one evaluation then does for two
            worth[list(self._excluded[side])] = 0
        worth[list(self._studied[node] ^ self._studied[sides[0]])] = 0
        order = np.argsort(-worth, kind="stable")[: min(np.count_nonzero(worth), LONGEST)].tolist()
        challenge = self.challenges[node] = _Challenge(self._lead_of(self._parents[node]))
        shared = self.scores[node].keys() & self.scores[sides[0]].keys()
        challenge.order = [example for example in reversed(order) if example not in shared]
        for example in shared.intersection(order):
            self._count(node, challenge, example)
        self._decide(node, challenge)

    def _compare(self, node: NodeId, example: int) -> None:
        challenge, sides = self.challenges[node], self._sides(node)
        has_failed = any(example in self._failed[side] for side in sides)
        if not (has_failed or all(example in self.scores[side] for side in sides)):
            return
        if example in challenge.waiting:
            challenge.waiting.remove(example)
        elif example in challenge.order:  # it was asked for in another race, or in an earlier run
            challenge.order.remove(example)
        else:
            return
        if not has_failed:
            square = self._count(node, challenge, example) ** 2
            if self.leader is not None:
                if not self._comparisons[example]:
                    self._first_squares, self._firsts = self._first_squares + square, self._firsts + 1
                self._squares[example] += square
                self._comparisons[example] += 1
        self._decide(node, challenge)

    def _count(self, node: NodeId, challenge: _Challenge, example: int) -> float:
        difference = 0.0 if self.leader is None else self.scores[node][example] - self.scores[self.leader][example]
        challenge.differences[example] = difference
        challenge.total += difference + self._luck.get(example, 0.0)
        challenge.weight += float(self.weights[example])
        return difference

    def _belief(self, challenge: _Challenge) -> tuple[float, float]:
        """The mean and variance of its true lead."""
        precision = 1 / CHANGE**2 + challenge.weight  # in examples
        return (challenge.lead / CHANGE**2 + challenge.total) / precision, self._variance / precision

    def _decide(self, node: NodeId, challenge: _Challenge) -> None:
        count = len(challenge.differences)
        is_open = count < UNRIVALLED if self.leader is None else count < SHORTEST or self._is_worth_more(challenge)
        if is_open and (challenge.order or challenge.waiting):
            return
        lead = self._belief(challenge)[0]
        self.estimates[node] = self.estimate(node)
        del self.challenges[node]
        self.ended.append(node)
        if count and (self.leader is None or lead > 0):
            self._luck = {example: LUCK_KEPT * luck for example, luck in self._luck.items() if abs(luck) > 0.01 * lead}
            for example, difference in challenge.differences.items():
                luck = LUCK_SHARE * (difference - lead * float(self.weights[example]))
                self._luck[example] = self._luck.get(example, 0.0) + luck
            self._lead(node)

    def _is_worth_more(self, challenge: _Challenge) -> bool:
        """Whether some further number of examples is expected to add enough to the leader's true score."""
        (mean, doubt), variance = self._belief(challenge), self._variance
        least = PATIENCE * self._spread / (self.call_price + USUAL_EVALUATIONS)
        for more in (8, 32):
            reach = doubt / math.sqrt(doubt + variance / (more * challenge.weight / len(challenge.differences)))
            if expected_excess(abs(mean), reach) > more * least:
                return True
        return False

    def _lead(self, node: NodeId | None) -> None:
        self.leader = node
        for rival in list(self.challenges):
            if rival in self.challenges and self.leader == node:
                self._challenge(rival)

    def _fail(self, node: NodeId, example: int) -> None:
        self._failed[node].add(example)
        self._excluded[node].add(example)
        self._failures[example] += 1
        own, others = sum(not self.is_new(one) for one in self._failed[node]), self.scores.keys() - {node}
        usual = sum(len(self._failed[one]) for one in others) / max(1, sum(len(self.scores[one]) for one in others))
        if own >= MOST_FAILURES * (1 + usual * len(self.scores[node])) and node != ROOT:
            self.reject(node)
