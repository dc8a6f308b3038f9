"""Regressions with Gaussian random effects, updated one observation at a time by assumed density filtering.

A prediction is a prior mean plus the effects that apply. A surprise is shared among those effects in proportion to
their variances, as in TrueSkill, so what is already well known explains little of it.
"""

from collections.abc import Sequence
from math import erfc, exp, pi, sqrt


class Effect:
    """What belonging to one group adds to each of several outcomes."""

    __slots__ = ("drift", "mean", "prior_variance", "variance")

    def __init__(self, prior_variance: Sequence[float], drift: float = 0.0) -> None:
        self.prior_variance = prior_variance
        self.drift = drift  # the share of lost variance that each observation gives back, so that old ones fade
        self.mean = [0.0] * len(prior_variance)
        self.variance = list(prior_variance)


def total(effects: Sequence[Effect], outcome: int, mean: float) -> tuple[float, float]:
    """The mean and the variance of `mean` plus the effects."""
    variance = 0.0
    for effect in effects:
        mean += effect.mean[outcome]
        variance += effect.variance[outcome]
    return mean, variance


def chance(mean: float, variance: float) -> float:
    """Of an event under a probit link, averaged over what is unknown. It is never 0."""
    return 0.5 * erfc(min(-mean / sqrt(2 + 2 * variance), 20.0))


def observe_event(effects: Sequence[Effect], outcome: int, prior: float, happened: bool) -> float:
    """Learn whether an event happened. Returns the chance that was given to what was seen."""
    mean, variance = total(effects, outcome, prior)
    sign, spread = 1.0 if happened else -1.0, sqrt(1 + variance)
    margin = max(-8.0, sign * mean / spread)
    likelihood = chance(margin, 0.0)
    pull = exp(-0.5 * margin * margin) / sqrt(2 * pi) / likelihood
    _update(effects, outcome, sign * pull / spread, pull * (pull + margin) / (1 + variance))
    return likelihood


def observe_number(effects: Sequence[Effect], outcome: int, prior: float, value: float, noise: float) -> float:
    """Learn a value that is seen with Gaussian noise of variance `noise`. Returns the density that it was given."""
    mean, variance = total(effects, outcome, prior)
    error, variance = value - mean, variance + noise
    _update(effects, outcome, error / variance, 1 / variance)
    return exp(-0.5 * error * error / variance) / sqrt(2 * pi * variance)


def _update(effects: Sequence[Effect], outcome: int, slope: float, curvature: float) -> None:
    for effect in effects:
        variance = effect.variance[outcome]
        effect.mean[outcome] += variance * slope
        variance -= variance * variance * curvature
        effect.variance[outcome] = variance + effect.drift * (effect.prior_variance[outcome] - variance)
