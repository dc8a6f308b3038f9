"""A Bayesian model of what the next call will bring, shared by all the problems of a study.

It predicts three outcomes: whether an answer will be a gain, the logarithm of the gain's size, and whether it will
reach the target. Each is linear in the call's features, plus the effects of its depth, lineage and action.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf, log

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import Evidence
from treequest.algos.auto_search.prices import Prices, RunningMean
from treequest.algos.auto_search.priors import Priors
from treequest.algos.auto_search.reliability import Reliability
from treequest.bayes.arrays import Floats
from treequest.bayes.regression import Effect, Regression, Update
from treequest.state import ROOT

GAIN, SIZE, TARGET = range(3)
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


@dataclass(slots=True)
class Role:
    """What all the problems have shown of one action at drafting, or at editing."""

    effects: tuple[Effect, Effect]  # the action's, and the role's own
    calls: int = 0
    reliability: Reliability = field(default_factory=Reliability)


class Roles(dict[tuple[str, bool], Role]):
    """By action, and whether it drafts."""

    def __init__(self, priors: Priors) -> None:
        self._priors = priors

    def __missing__(self, key: tuple[str, bool]) -> Role:
        of_action = self._priors.effect("action")
        for is_draft in (True, False):
            self[key[0], is_draft] = Role((of_action, self._priors.effect("action in a role")))
        return self[key]


class Model:
    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.regression = Regression(priors.mean, priors.variance)
        self.prices = Prices()
        self.roles = Roles(priors)
        self.answers = self.problems = self.solved_at_once = 0
        self._observations: dict[Evidence, list[Observation]] = {}
        self._compared: dict[tuple[Evidence, int], list[int]] = defaultdict(list)  # the answers that had a node to beat
        self._log_distance = RunningMean()  # from a problem's first answer to the target

    def new_problem(self, target: float = inf) -> Evidence:
        evidence = Evidence(self.priors.effect, target)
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
        row += features.of_action(here)
        effects = *evidence.effects(parent), here.effect, *self.roles[action, is_draft].effects
        seen = Observation(np.array(row), effects, to_beat if node or not is_draft else None)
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
        self.roles[role].calls += 1
        self.roles[role].reliability.count(has_answered, self.answers)
        for key in parent, role:
            if not has_answered or key in evidence.reliability:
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
