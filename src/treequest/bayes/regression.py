"""Linear models with random effects, learnt one observation at a time by assumed density filtering.

The weights have a joint Gaussian posterior. Each effect has its own, so that there may be any number of them. A
surprise is shared out in proportion to variance, as in TrueSkill: what is already well known explains little of it.
An observation can be taken back, as in expectation propagation.
"""

from collections.abc import Sequence
from math import erfc, exp, log, pi, sqrt
from typing import NamedTuple

import numpy as np

from treequest.bayes.arrays import Floats


class Effect:
    """What belonging to one group adds to each outcome."""

    __slots__ = ("mean", "variance")

    def __init__(self, variance: Sequence[float]) -> None:
        self.mean = [0.0] * len(variance)
        self.variance = list(variance)


class Update(NamedTuple):
    """What one observation did. `slope` and `bend` are its log likelihood's first derivative, and minus its second."""

    outcome: int
    features: Floats
    effects: Sequence[Effect]
    before: list[float]  # a mean and a variance: of the weighted features, and then of each effect
    slope: float
    bend: float
    log_likelihood: float  # that was given to it


def chance(mean: float, variance: float) -> float:
    """Of an event under a probit link, averaged over what is unknown. It is never 0."""
    margin = -mean / sqrt(2 + 2 * variance)
    return 0.5 * erfc(margin if margin < 8 else 8.0)


class Regression:
    """Of several outcomes on the same features. `mean` has a row of weights for each outcome."""

    def __init__(self, mean: Floats, variance: Floats) -> None:
        self.mean = mean.copy()
        self.covariance = [np.diag(row) for row in variance]

    def observe(self, outcome: int, features: Floats, effects: Sequence[Effect], value: bool | float) -> Update:
        """Learn whether an event happened, or a number that is seen with standard normal noise."""
        direction, mean, variance = self._project(outcome, features)
        before = [mean, variance]
        for effect in effects:
            before += effect.mean[outcome], effect.variance[outcome]
        mean, variance = sum(before[::2]), 1 + sum(before[1::2])
        if isinstance(value, bool):
            scale = (1 if value else -1) / sqrt(variance)
            margin = max(-8.0, scale * mean)
            log_likelihood = log(chance(margin, 0.0))
            pull = exp(-0.5 * margin * margin - log_likelihood) / sqrt(2 * pi)
            slope, bend = scale * pull, pull * (pull + margin) / variance
        else:
            slope, bend = (value - mean) / variance, 1 / variance
            log_likelihood = -0.5 * (slope * (value - mean) + log(2 * pi * variance))
        self._move_weights(outcome, direction, slope, bend)
        for effect in effects:
            _move(effect, outcome, slope, bend)
        return Update(outcome, features, effects, before, slope, bend, log_likelihood)

    def retract(self, update: Update) -> None:
        """Take an observation back, and keep those that came after it."""
        outcome = update.outcome
        direction, mean, variance = self._project(outcome, update.features)
        self._move_weights(outcome, direction, *_inverse(update, 0, mean, variance))
        for part, effect in enumerate(update.effects, 1):
            _move(effect, outcome, *_inverse(update, part, effect.mean[outcome], effect.variance[outcome]))

    def _project(self, outcome: int, features: Floats) -> tuple[Floats, float, float]:
        """Each weight's covariance with the weighted features, and their mean and variance."""
        direction = self.covariance[outcome].dot(features)
        return direction, float(self.mean[outcome].dot(features)), float(direction.dot(features))

    def _move_weights(self, outcome: int, direction: Floats, slope: float, bend: float) -> None:
        self.mean[outcome] += slope * direction
        self.covariance[outcome] -= direction[:, None].dot(bend * direction[None])


def _move(effect: Effect, outcome: int, slope: float, bend: float) -> None:
    variance = effect.variance[outcome]
    effect.mean[outcome] += variance * slope
    effect.variance[outcome] -= variance * variance * bend


def _inverse(update: Update, part: int, mean: float, variance: float) -> tuple[float, float]:
    """The slope and bend that divide a part's posterior by the Gaussian factor which the update gave it."""
    old_mean, old_variance = update.before[2 * part : 2 * part + 2]
    rest = 1 - update.bend * old_variance - update.bend * variance
    return (update.bend * (mean - old_mean) - update.slope) / rest, -update.bend / rest
