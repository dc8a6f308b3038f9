"""A Bayesian model of what the next call will bring, shared by all the problems of a study.

It predicts three outcomes: whether an answer will be a gain (beat the best of its lineage), the logarithm of the
gain's size, and whether it will reach the target. Each is linear in the call's features and its action, plus effects
that belong to its problem alone. All start from fitted priors, and are learnt during the run.
"""

from collections import defaultdict
from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import ActionEvidence, Evidence, Reliability
from treequest.algos.auto_search.prices import Prices, RunningMean
from treequest.algos.auto_search.priors import Priors
from treequest.bayes.regression import Effect, Regression

GAIN, SIZE, TARGET, BONUS = range(4)
LEAST_GAIN = 1e-3
MOST_ACTIONS = 64  # that get weights, as learning takes time in their square; any more are learnt problem by problem


class Observation(NamedTuple):
    """One answer as the regression sees it. An outcome that it says nothing of is None."""

    features: list[float]
    effects: list[Effect]
    action: str
    is_draft: bool
    is_gain: bool | None
    log_size: float | None
    reaches_target: bool | None


class Overall(NamedTuple):
    """What all the problems have shown of one action in one role."""

    effect: Effect
    log_reliability: float
    optimism: float
    price: float


class Model:
    def __init__(self, priors: Priors) -> None:
        self.priors = priors
        self.regression = Regression(priors.mean, priors.variance)
        self._places: dict[str, int] = {}  # of each action's weight; the next is for its drafting against its refining
        self.prices = Prices()
        self._reliability: dict[tuple[str, bool], Reliability] = defaultdict(Reliability)  # by action, and if it drafts
        self.answers = self.problems = 0
        self.solved_at_once = 0  # problems
        self.untried = ActionEvidence(priors.effect)  # stands for any action that a problem has not tried
        self._overall: dict[tuple[str, bool], Overall] = {}  # since the last result
        self._log_way = RunningMean()  # from a problem's first answer to the target

    def new_problem(self, target: float = inf) -> Evidence:
        return Evidence(self.priors.effect, target)

    def way_beside_others(self, evidence: Evidence) -> float:
        """How far a problem is from the target, beside the usual. It is bounded, as their scales may differ."""
        if not (evidence.way and self._log_way.count):
            return 0.0
        return min(1.0, max(-3.0, log(evidence.way) - self._log_way.value))

    def weigh(self, rows: list[list[float]], first: int) -> list[list[float]]:
        """What each row of features adds to each outcome and to the bonus, if their weights begin at `first`."""
        weights = self.regression.mean[:, first : first + len(rows[0])]
        return np.array(rows, dtype=float).dot(weights.T).tolist()  # type: ignore[no-any-return]

    def overall(self, action: str, is_draft: bool) -> Overall:
        if (action, is_draft) not in self._overall:
            choosing, calls, effect = self.priors.choosing, self._reliability[action, is_draft], Effect((0.0, 0.0, 0.0))
            if place := self._places.get(action):
                weights = self.regression.mean[:BONUS, place : place + 2].tolist()
                effect.mean = [either + drafting * (is_draft - 0.5) for either, drafting in weights]
            optimism = choosing.optimism + choosing.optimism_by_problems * log(self.problems or 1)
            self._overall[action, is_draft] = Overall(
                effect=effect,
                log_reliability=calls.log_chance(self.answers),
                optimism=optimism / sqrt(1 + calls.answers + calls.failures),
                price=self.prices.usual(action, is_draft),
            )
        return self._overall[action, is_draft]

    def observe(
        self, evidence: Evidence, parent: int, action: str, score: float, cost: float | None, is_open: bool = True
    ) -> Observation:
        """Take in an answer. A cost of None is unknown."""
        is_draft, lineage, way = evidence.is_draft(parent), evidence.node(parent).lineage, evidence.target - score
        here, bar, is_first = evidence.action(action), lineage.best, not lineage.ranking
        described = features.of_node(evidence, parent, self.way_beside_others(evidence))
        described |= features.of_action(evidence, here, is_draft)
        effects = [*evidence.effects(parent), here.effect, here.roles[is_draft].effect]
        self.solved_at_once += way <= 0 and not evidence.calls
        self._count(evidence, parent, action, cost, has_answered=True)
        evidence.add(parent, action, score, is_open)

        is_gain: bool | None = score > bar
        if is_first:
            # With nothing of its own to beat, a first answer can only be compared with other problems' first answers.
            is_gain = way < exp(self._log_way.value) * (1 - 1e-9) if self._log_way.count else None
        if len(evidence.nodes) == 1 and 0 < way < inf:
            self._log_way.add(log(way))
        seen = Observation(
            features=list(described.values()),
            effects=effects,
            action=action,
            is_draft=is_draft,
            is_gain=is_gain,
            log_size=log(max(LEAST_GAIN, evidence.distance(score, bar))) if is_gain and not is_first else None,
            reaches_target=way <= 0 if evidence.target < inf else None,
        )
        self.learn(seen)
        return seen

    def observe_failure(self, evidence: Evidence, parent: int, action: str, cost: float | None) -> None:
        self._count(evidence, parent, action, cost, has_answered=False)

    def learn(self, seen: Observation) -> list[float]:
        """Update the regression. Returns the likelihood that it had given to each outcome."""
        regression, likelihoods = self.regression, []
        if seen.action not in self._places and len(self._places) < MOST_ACTIONS:
            self._places[seen.action] = regression.add_feature(self.priors.variances["action"])
            regression.add_feature(self.priors.variances["job"])
        row = np.zeros(regression.mean.shape[1])
        row[: len(seen.features)] = seen.features
        if place := self._places.get(seen.action):
            row[place], row[place + 1] = 1.0, seen.is_draft - 0.5
        if seen.is_gain is not None:
            likelihoods.append(regression.observe_event(GAIN, row, seen.effects, seen.is_gain))
        if seen.log_size is not None:
            likelihoods.append(regression.observe_number(SIZE, row, seen.effects, seen.log_size))
        if seen.reaches_target is not None:
            likelihoods.append(regression.observe_event(TARGET, row, seen.effects, seen.reaches_target))
        return likelihoods

    def _count(self, evidence: Evidence, parent: int, action: str, cost: float | None, has_answered: bool) -> None:
        is_draft = evidence.is_draft(parent)
        self.answers, self.problems = self.answers + has_answered, self.problems + (not evidence.calls)
        evidence.calls += 1
        self._overall.clear()
        self._reliability[action, is_draft].count(has_answered, self.answers)
        evidence.action(action).roles[is_draft].reliability.count(has_answered, len(evidence.nodes))
        evidence.node(parent).reliability.count(has_answered, len(evidence.nodes))
        if cost is not None:
            self.prices.observe(action, is_draft, cost, evidence.price_factor)
