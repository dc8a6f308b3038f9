"""Intervals from resampling the problems."""

from dataclasses import dataclass
from functools import lru_cache
from math import inf, isnan, sqrt

import numpy as np
from scipy.special import ndtr, stdtrit

from treequest.bayes.arrays import Floats

RESAMPLES = 1000


@lru_cache(maxsize=1)
def weights(problems: int) -> Floats:
    """Each problem's share: equal in the first row, and one resample in each of the rest.

    They depend on the number of problems alone, which is what pairs the intervals of two algorithms.
    """
    counts = np.random.default_rng(0).multinomial(problems, np.full(problems, 1 / problems), RESAMPLES)
    shares: Floats = np.vstack([np.ones(problems), counts]) / problems
    return shares


def interval(resampled: Floats, problems: int) -> tuple[Floats, Floats]:
    """The ends of a 95% interval along the first axis. A resample with no value counts against both ends.

    Plain percentiles are too narrow for few problems, so they are widened to what Student's t would give
    (Hesterberg's expanded percentile interval).
    """
    if problems < 2:
        return np.full(resampled.shape[1:], -inf), np.full(resampled.shape[1:], inf)
    tail = ndtr(sqrt(problems / (problems - 1)) * stdtrit(problems - 1, 0.025))
    low = np.quantile(np.where(np.isnan(resampled), -inf, resampled), tail, axis=0, method="lower")
    high = np.quantile(np.where(np.isnan(resampled), inf, resampled), 1 - tail, axis=0, method="higher")
    return low, high


@dataclass(frozen=True, eq=False)
class Measurement:
    """A `value`, which is NaN where there is none, with its 95% `interval`. It takes a number's format."""

    samples: Floats  # one for each row of `weights`
    problems: int
    least: float = -inf  # the lowest value that makes sense

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @property
    def interval(self) -> tuple[float, float]:
        low, high = interval(self.samples[1:], self.problems)
        return max(self.least, float(low)), float(high)

    def __format__(self, spec: str) -> str:
        if isnan(self.value):
            return "n/a"
        value, low, high = (format(number, spec or ".3g") for number in (self.value, *self.interval))
        return f"{value} ({low} to {high})"

    def __repr__(self) -> str:
        return format(self)
