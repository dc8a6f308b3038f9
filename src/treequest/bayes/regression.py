"""Linear models with random effects, learnt one observation at a time by assumed density filtering.

The weights have a joint Gaussian posterior. Each effect has its own, so that there may be any number of them. A
surprise is shared out in proportion to variance, as in TrueSkill: what is already well known explains little of it.
"""

from collections.abc import Sequence
from math import erfc, exp, pi, sqrt

import numpy as np

from treequest.bayes.arrays import Floats


class Effect:
    """What belonging to one group adds to each outcome."""

    __slots__ = ("drift", "mean", "prior_variance", "variance")

    def __init__(self, prior_variance: Sequence[float], drift: float = 0.0) -> None:
        self.prior_variance = prior_variance
        self.drift = drift  # the share of lost variance that each observation gives back, so that old ones fade
        self.mean = [0.0] * len(prior_variance)
        self.variance = list(prior_variance)


def chance(mean: float, variance: float) -> float:
    """Of an event under a probit link, averaged over what is unknown. It is never 0."""
    return 0.5 * erfc(min(-mean / sqrt(2 + 2 * variance), 8.0))


class Regression:
    """Of several outcomes on the same features. `mean` and `variance` have a row of weights for each outcome.

    Any further rows of `mean` stay as they are.
    """

    def __init__(self, mean: Floats, variance: Floats) -> None:
        self.mean = mean.copy()
        self.covariance = variance[:, :, None] * np.eye(variance.shape[1])

    def add_feature(self, variance: Sequence[float]) -> int:
        """One that has been 0 so far, with a weight of mean 0. Returns its place."""
        self.mean = np.pad(self.mean, [(0, 0), (0, 1)])
        self.covariance = np.pad(self.covariance, [(0, 0), (0, 1), (0, 1)])
        self.covariance[:, -1, -1] = variance
        return int(self.mean.shape[1]) - 1

    def observe_event(self, outcome: int, features: Floats, effects: Sequence[Effect], happened: bool) -> float:
        """Learn whether an event happened. Returns the chance that was given to what was seen."""
        mean, variance, direction = self._predict(outcome, features, effects)
        sign, spread = 1.0 if happened else -1.0, sqrt(1 + variance)
        margin = max(-8.0, sign * mean / spread)
        likelihood = chance(margin, 0.0)
        pull = exp(-0.5 * margin * margin) / sqrt(2 * pi) / likelihood
        self._update(outcome, direction, effects, sign * pull / spread, pull * (pull + margin) / (1 + variance))
        return likelihood

    def observe_number(self, outcome: int, features: Floats, effects: Sequence[Effect], value: float) -> float:
        """Learn a value that is seen with standard normal noise. Returns the density that it was given."""
        mean, variance, direction = self._predict(outcome, features, effects)
        error, variance = value - mean, variance + 1
        self._update(outcome, direction, effects, error / variance, 1 / variance)
        return exp(-0.5 * error * error / variance) / sqrt(2 * pi * variance)

    def _predict(self, outcome: int, features: Floats, effects: Sequence[Effect]) -> tuple[float, float, Floats]:
        """The mean, the variance, and each weight's covariance with the prediction."""
        direction = self.covariance[outcome].dot(features)
        mean, variance = float(self.mean[outcome].dot(features)), float(direction.dot(features))
        for effect in effects:
            mean += effect.mean[outcome]
            variance += effect.variance[outcome]
        return mean, variance, direction

    def _update(self, outcome: int, direction: Floats, effects: Sequence[Effect], slope: float, bend: float) -> None:
        """`slope` and `bend` are the log likelihood's first derivative by the mean, and minus its second."""
        self.mean[outcome] += slope * direction
        column = sqrt(bend) * direction[:, None]
        self.covariance[outcome] -= column.dot(column.T)
        for effect in effects:
            variance = effect.variance[outcome]
            effect.mean[outcome] += variance * slope
            variance -= variance * variance * bend
            effect.variance[outcome] = variance + effect.drift * (effect.prior_variance[outcome] - variance)
