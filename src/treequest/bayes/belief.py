"""What each answer is really worth, given scores that are noisy, drift, and are sometimes wild.

    answer = inheritance · parent + usual change + a normal change
    score  = answer + level + normal noise,    where the level is a random walk

A Kalman filter follows the few answers that matter, jointly, so a score also tells about that answer's relatives.
Nobody says how large changes are, whether a child takes after its parent, or whether the level moves. So one filter
runs for each combination, weighted by how well it has predicted (West and Harrison 1997, chapter 12).
A score costs the same however many answers there are.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

import os


def P(name, default):
    return type(default)(os.environ.get(name, default))


# Standard deviations are in units of the noise's, so the scale of the scores does not matter.
CHANGES = eval(P("CH", "(0.25, 0.5, 0.8, 1.4, 3.0, 8.0, 50.0)"))
INHERITANCES = eval(P("IN", "(1.0, 0.0)"))
DRIFTS = eval(P("DR", "{0.0: 0.0, 0.05: -2.0, 0.25: -2.0}"))

_CHANGE, _INHERITANCE, _DRIFT = np.array(list(product(CHANGES, INHERITANCES, DRIFTS))).T.copy()
_LOG_PRIOR = np.array([DRIFTS[drift] for drift in _DRIFT]) - P("RHO", 0.0) * (1 - _INHERITANCE)
_CHANGE_VARIANCE, _DRIFT_VARIANCE = _CHANGE**2, _DRIFT**2

FOLLOWED = P("FOL", 12)
"""How many answers are followed jointly. The others keep a mean and a variance."""
SURPRISE = P("SUR", 3.0)
"""A score further than this many standard deviations from its forecast is not put down to ordinary noise."""
MEMORY = 0.995
"""What a forecast's error still counts for, one score later."""
AHEAD = P("AHEAD", 8.0)
"""A look is valued as one of this many, as a single one seldom changes the lead."""

# The filter's first rows are not answers.
LEVEL, USUAL_CHANGE, ORIGIN = range(3)


class Parked(NamedTuple):
    mean: Array
    variance: Array
    time: int


class Belief:
    """Answers have whole-number keys. `origin` is the key of their common ancestor, which need not be scored."""

    def __init__(self, origin: int, first_score: float, noise: float) -> None:
        self.noise = noise  # a standard deviation; the caller keeps it up to date
        self._zero = first_score
        size, filters = ORIGIN + 1 + FOLLOWED, len(_CHANGE)
        self._mean = np.zeros((size, filters))
        self._covariance = np.zeros((size, size, filters))
        self._covariance[USUAL_CHANGE, USUAL_CHANGE] = _CHANGE_VARIANCE * np.where(_INHERITANCE, 1, 25) + 4 * (
            1 - _INHERITANCE
        )
        self._mean[USUAL_CHANGE] = -P("MU", 0.0) * _CHANGE * _INHERITANCE * noise
        self._covariance[USUAL_CHANGE, USUAL_CHANGE] *= np.where(_INHERITANCE, P("MV", 1.0), 1)
        self._covariance[ORIGIN, ORIGIN] = 100 * (1 + _CHANGE_VARIANCE)
        self._scratch = np.empty_like(self._covariance)
        self._log_likelihood = np.zeros(filters)
        self._rows = {origin: ORIGIN}
        self._free = list(range(ORIGIN + 1, size))
        self._parked: dict[int, Parked] = {}
        self._counts: dict[int, int] = {}
        self._surprises: dict[int, bool] = {}  # whether an answer's last score, if a surprise, was high
        self._time = 0
        self._level_sum = self._level_squares = 0.0
        self._summarize()

    def __contains__(self, key: int) -> bool:
        return key in self._counts

    def add(self, key: int, parent: int) -> None:
        """A new answer, not yet scored. Its parent is the origin or has been scored."""
        above = self._follow(parent)
        row = self._take_row(keep=above)
        covariance = self._covariance
        shared = _INHERITANCE * covariance[above] + covariance[USUAL_CHANGE]
        shared[row] = _INHERITANCE * shared[above] + shared[USUAL_CHANGE] + _CHANGE_VARIANCE
        covariance[row] = covariance[:, row] = shared
        self._mean[row] = _INHERITANCE * self._mean[above] + self._mean[USUAL_CHANGE]
        self._rows[key] = row

    def observe(self, key: int, score: float) -> None:
        row, covariance, mean = self._follow(key), self._covariance, self._mean
        count = self._counts.get(key, 0)
        self._counts[key] = count + 1
        self._time += 1
        covariance[LEVEL, LEVEL] += _DRIFT_VARIANCE
        shared = covariance[row] + covariance[LEVEL]
        variance = shared[row] + shared[LEVEL] + 1
        error = (score - self._zero) - mean[row] - mean[LEVEL]
        square = (error / self.noise) ** 2 / variance
        self._log_likelihood *= MEMORY
        self._log_likelihood -= 0.5 * np.log(variance) + 4.5 * np.log1p(square / 8)  # Student's t

        # A surprise is a large change at an answer's first score, or when it is repeated. After two ordinary scores
        # it is an outlier. At the second score, either of the two may be the wild one.
        excess = variance * np.maximum(square / SURPRISE**2 - 1, 0)
        was_high = self._surprises.pop(key, None)
        if count and excess[self._likeliest]:
            self._surprises[key] = is_high = bool(error[self._likeliest] > 0)
            doubt = 1.0 if is_high == was_high else 0.5 if count == 1 else 0.0
        else:
            doubt = float(not count)
        if doubt:
            covariance[row, row] += doubt * excess
            shared[row] += doubt * excess

        gain = shared / (variance + excess)
        mean += gain * error
        covariance -= np.multiply(gain[:, None], shared, out=self._scratch)
        self._summarize()
        self._level_sum += self._means[LEVEL]
        self._level_squares += self._means[LEVEL] ** 2

    def means(self) -> dict[int, float]:
        """The estimates of the answers that are followed."""
        means, zero = self._means, self._zero
        return {key: zero + means[row] for key, row in self._rows.items() if key in self._counts}

    @property
    def level(self) -> float:
        """What drift now adds to a score. Estimates are of what an answer would have scored at the beginning."""
        return self._means[LEVEL]

    def mean(self, key: int) -> float:
        row = self._rows.get(key)
        return self._zero + (float(self._parked[key].mean @ self._weights) if row is None else self._means[row])

    def follow(self, key: int) -> None:
        """Bring a scored answer back among those that are followed."""
        if key not in self._rows:
            self._follow(key)
            self._summarize()

    def park(self, key: int) -> None:
        """Stop following an answer, to make room."""
        if self._rows.get(key, ORIGIN) != ORIGIN:
            row, covariance = self._rows.pop(key), self._covariance
            variance = covariance[row, row] + 2 * covariance[row, LEVEL] + covariance[LEVEL, LEVEL]
            self._parked[key] = Parked(mean=self._mean[row].copy(), variance=variance, time=self._time)
            self._free.append(row)

    def difference(self, key: int, other: int) -> tuple[float, float]:
        """The mean and standard deviation of how much better one followed answer is than another."""
        one, two, covariance = self._rows[key], self._rows[other], self._covariance
        variance = (covariance[one, one] + covariance[two, two] - 2 * covariance[one, two]) @ self._weights
        return self._means[one] - self._means[two], self.noise * math.sqrt(max(variance, 0))

    def drift(self) -> float:
        """How far the level has typically been from where it is now."""
        now, time = self._means[LEVEL], max(self._time, 1)
        return math.sqrt(max(self._level_squares / time - 2 * now * self._level_sum / time + now**2, 0))

    def best_look(self, leader: int, rivals: Collection[int], pending: Mapping[int, int]) -> tuple[int, float]:
        """Which followed answer to score again, and by how many of the noise's standard deviations that is expected
        to raise the leader's worth (the knowledge gradient). `pending` counts scores that are on their way."""
        covariance, means, rows = (self._covariance @ self._weights).tolist(), self._means, self._rows
        level, first = covariance[LEVEL], rows[leader]

        def reach(key: int, row: int) -> float:
            """From an answer's covariance with something, to how far more looks may move the mean of that."""
            variance = max(covariance[row][row] + 2 * level[row] + level[LEVEL], 0)
            coming = pending.get(key, 0)
            return math.sqrt(1 / (variance + 1 / (coming + AHEAD)) - coming / (coming * variance + 1))

        choice, most, of_leader, leader_reach = leader, 0.0, 0.0, reach(leader, first)
        for key in rivals:
            row = rows[key]
            gap = (means[first] - means[row]) / self.noise
            own, lead = covariance[row], covariance[first]
            if key == leader or gap * gap > 9 * (own[row] + lead[first] - 2 * own[first]):
                continue
            by_level = level[row] - level[first]
            value = _expected_excess(gap, abs(own[row] - own[first] + by_level) * reach(key, row))
            if value > most:
                choice, most = key, value
            of_leader = max(of_leader, _expected_excess(gap, abs(own[first] - lead[first] + by_level) * leader_reach))
        return (leader, of_leader) if of_leader > most else (choice, most)

    def _summarize(self) -> None:
        log_weights = self._log_likelihood + _LOG_PRIOR
        self._likeliest = int(log_weights.argmax())
        weights = np.exp(log_weights - log_weights[self._likeliest])
        self._weights: Array = weights / weights.sum()
        self._means: list[float] = (self._mean @ self._weights).tolist()

    def _follow(self, key: int) -> int:
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = self._take_row()
            parked, covariance = self._parked.pop(key), self._covariance
            # What is known of it is its score at the time, so it is as uncertain as the level, in the other direction.
            shared = -covariance[LEVEL]
            shared[row] = parked.variance - shared[LEVEL] + _DRIFT_VARIANCE * (self._time - parked.time)
            covariance[row] = covariance[:, row] = shared
            self._mean[row] = parked.mean
        return row

    def _take_row(self, keep: int = ORIGIN) -> int:
        """A free row, or else that of the answer least likely to lead."""
        if self._free:
            return self._free.pop()
        deviations = self.noise * np.sqrt(np.abs(self._score_variances() @ self._weights))
        hopes = self._mean @ self._weights + P_HOPE * deviations
        hopes[: ORIGIN + 1] = hopes[keep] = math.inf
        row = int(hopes.argmin())
        self.park(next(key for key, taken in self._rows.items() if taken == row))
        return self._free.pop()

    def _score_variances(self) -> Array:
        """By row and filter, of the answer plus the level."""
        covariance = self._covariance
        variances: Array = covariance.diagonal().T + 2 * covariance[LEVEL] + covariance[LEVEL, LEVEL]
        return variances


P_HOPE = P("HOPE", 2.0)


def _expected_excess(gap: float, deviation: float) -> float:
    """The mean of max(x − gap, 0), for a normal x about zero."""
    if deviation <= 0:
        return 0.0
    z = gap / deviation
    return deviation * (math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / math.sqrt(2)) / 2)
