"""A Bayesian model of what the next call will bring, shared by all the problems of a study.

It predicts three outcomes: whether an answer will be a gain, the logarithm of the gain's size, and whether it will
reach the target. Each is linear in the call's features, plus the effects of its problem, lineage, score and action.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import inf, log

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import ActionEvidence, Evidence
from treequest.algos.auto_search.prices import Prices, RunningMean
from treequest.algos.auto_search.priors import Priors
from treequest.algos.auto_search.reliability import Reliability
from treequest.bayes.arrays import Floats
from treequest.bayes.regression import Effect, Regression, Update
from treequest.state import ROOT

GAIN, SIZE, TARGET = range(3)
EFFECTS = ("problem", "depth on a problem", "lineage", "score", "action on a problem", "action", "action in a role")
MIN_GAIN = 1e-3  # in units
MAX_LOG_DISTANCE = 2.0


@dataclass(slots=True)
class Observation:
    """One answer as the regression saw it, kept so that it can be learnt again when a score is revised."""

    features: Floats
    effects: tuple[Effect, ...]
    to_beat: int | None  # None for a problem's first answer
    is_gain: bool | None = None
    updates: list[Update] = field(default_factory=list)


class Model:
    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.regression = Regression(priors.mean, priors.variance)
        self.prices = Prices()
        self.by_action: dict[str, Effect] = defaultdict(lambda: priors.effect("action"))
        self.by_role: dict[tuple[str, bool], Effect] = defaultdict(lambda: priors.effect("action in a role"))
        self.reliability: dict[tuple[str, bool], Reliability] = {}
        self.tries: Counter[tuple[str, bool]] = Counter()
        self.answers = self.problems = self.solved_at_once = 0
        self._observations: dict[Evidence, list[Observation]] = {}
        self._compared: dict[tuple[Evidence, int], list[int]] = defaultdict(list)  # the answers that had a node to beat
        self._log_distance = RunningMean()  # from a problem's first answer to the target

    def new_problem(self, target: float = inf) -> Evidence:
        evidence = Evidence(self.priors.effect, target)
        evidence.actions = defaultdict(lambda: ActionEvidence(self.priors.effect("action on a problem")))
        self._observations[evidence] = []
        return evidence

    def log_distance(self, to_target: float) -> float:
        """How far from the target that is, beside the usual. It is bounded, as the problems' scales may differ."""
        if not (0 < to_target < inf and self._log_distance.count):
            return 0.0
        return max(-MAX_LOG_DISTANCE, min(MAX_LOG_DISTANCE, log(to_target) - self._log_distance.value))

    def observe(self, evidence: Evidence, parent: int, action: str, score: float, is_open: bool = True) -> None:
        node, is_draft = evidence.size, evidence.is_draft(parent)
        here, to_beat = evidence.actions[action], evidence.to_beat(parent)
        bar = evidence.nodes[to_beat].score
        row = features.of_problem(evidence, self.log_distance(evidence.to_target))
        row += features.of_node(evidence, parent, bar, evidence.distance(evidence.best, bar))
        row += features.of_action(evidence, here, is_draft)
        of_action = here.effect, self.by_action[action], self.by_role[action, is_draft]
        effects = *evidence.effects(parent), *of_action
        seen = Observation(np.array(row, dtype=float), effects, to_beat if node or not is_draft else None)
        self._observations[evidence].append(seen)
        self._compared[evidence, to_beat].append(node)
        evidence.add(parent, action, score, is_open)
        self._learn(evidence, node)
        if not node:
            self.problems, self.solved_at_once = self.problems + 1, self.solved_at_once + (score >= evidence.target)
            if evidence.to_target:
                self._log_distance.add(log(evidence.to_target))

    def revise(self, evidence: Evidence, node: int, score: float) -> None:
        """Learn from a node's new score in place of its old one, and from the comparisons that it turns."""
        evidence.revise(node, score)
        if node != ROOT:
            self._learn(evidence, node)
        for other in self._compared.get((evidence, node), ()):
            if self._observations[evidence][other].is_gain != (evidence.nodes[other].score > score):
                self._learn(evidence, other)

    def count(self, evidence: Evidence, parent: int, action: str, cost: float | None, has_answered: bool) -> None:
        """Take in how a call ended, before its answer. A cost of None is unknown."""
        role = action, evidence.is_draft(parent)
        self.answers += has_answered
        self.tries[role] += 1
        if not has_answered or self.reliability:
            self.reliability.setdefault(role, Reliability()).count(has_answered, self.answers)
            for key in parent, role:
                evidence.reliability.setdefault(key, Reliability()).count(has_answered, evidence.size)
        if cost is not None:
            self.prices.observe(*role, cost, evidence.price_factor)

    def _learn(self, evidence: Evidence, node: int) -> None:
        seen, score = self._observations[evidence][node], evidence.nodes[node].score
        for update in seen.updates:
            self.regression.retract(update)
        outcomes: dict[int, bool | float] = {}
        if seen.to_beat is not None:
            bar = evidence.nodes[seen.to_beat].score
            outcomes[GAIN] = seen.is_gain = score > bar
            if seen.is_gain:
                outcomes[SIZE] = log(max(MIN_GAIN, evidence.distance(score, bar)))
                evidence.latest_gain = max(evidence.latest_gain, node)
        elif self._log_distance.count:
            # With nothing of its own to beat, a first answer is compared with other problems' first answers.
            outcomes[GAIN] = score >= evidence.target or self.log_distance(evidence.target - score) < -1e-9
        if evidence.target < inf:
            outcomes[TARGET] = score >= evidence.target
        seen.updates = [self.regression.observe(at, seen.features, seen.effects, outcomes[at]) for at in outcomes]
