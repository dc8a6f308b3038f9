"""What each answer is really worth, given scores that are noisy, drift, and are sometimes wild.

    answer = inheritance · parent + usual change + a normal change
    score  = answer + level + normal noise,    where the level is a random walk

A Kalman filter follows the few answers that matter, jointly, so a score also tells about that answer's relatives.
Nobody says how large changes are, whether a child takes after its parent, or whether the level moves. So one filter
runs for each combination, weighted by how well it has predicted (a multi-process model).
A score costs the same however many answers there are.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from treequest.bayes.arrays import Floats

# Standard deviations are in units of the noise's, so the scale of the scores does not matter.
CHANGES = (0.25, 0.5, 0.8, 1.4, 3.0, 8.0, 50.0)
# With the logarithm of each one's prior weight.
KINDS = {
    (1.0, 0.0): 0.0,  # inheritance, and the level's step
    (1.0, 0.05): -2.0,
    (1.0, 0.25): -2.0,
    (0.0, 0.0): -3.0,
    (0.0, 0.2): -5.0,
}

_CHANGE, _INHERITANCE, _STEP, _LOG_PRIOR = np.array(
    [(change, *kind, KINDS[kind]) for change, kind in product(CHANGES, KINDS)]
).T.copy()
_CHANGE_VARIANCE, _STEP_VARIANCE = _CHANGE**2, _STEP**2

FOLLOWED = 9
"""How many answers are followed jointly. The others keep a mean and a variance."""
SURPRISE = 3.0
"""A score further than this many standard deviations from its forecast is not put down to ordinary noise."""
FURTHEST = 3e3
"""Squares of larger errors would round away the rest, so what lies beyond moves the answer's mean directly."""
UNSEEN_STEPS, MOST_UNSEEN_DRIFT = 100, 3.0
"""A level that moves may have taken this many steps in one direction before the search began."""
REWEIGH, MEMORY = 12, 0.94
"""The filters are weighed again after this many scores, and their earlier errors then count for this share."""

# The rows of a filter's covariance are these, and then the other answers. Its last column holds the means.
LEVEL, USUAL_CHANGE, ORIGIN = range(3)
MEAN = -1

NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)


class Parked(NamedTuple):
    mean: Floats
    variance: Floats  # of the answer plus the level
    time: int


class Belief:
    """Answers have whole-number keys. `origin` is the key of their common ancestor, which need not be scored.

    Estimates are of what an answer would have scored before any drift.
    """

    def __init__(self, origin: int, usual_score: float, noise: float) -> None:
        self.noise = noise  # a standard deviation; the caller keeps it up to date
        self.first_noise = noise
        self.means: dict[int, float] = {}  # of the scored answers that are followed
        self._zero = usual_score
        size = ORIGIN + 1 + FOLLOWED
        self._filters = filters = np.zeros((size, size + 1, len(_CHANGE)))
        # An edit is expected to do a little harm. Without inheritance, the usual change is the usual answer.
        filters[USUAL_CHANGE, MEAN] = -0.3 * _INHERITANCE * _CHANGE * noise
        filters[USUAL_CHANGE, USUAL_CHANGE] = np.where(_INHERITANCE, _CHANGE_VARIANCE / 5, 25 * _CHANGE_VARIANCE + 4)
        filters[ORIGIN, ORIGIN] = 100 * (1 + _CHANGE_VARIANCE)
        # Views, made once: on arrays this small, indexing costs as much as arithmetic.
        self._by_row, self._level_variance = list(filters), filters[LEVEL, LEVEL]
        self._flat, self._scratch = filters.reshape(-1, len(_CHANGE)), np.empty_like(filters)
        self._log_likelihood = np.zeros(len(_CHANGE))
        self._forecasts: list[tuple[Floats, Floats]] = []  # errors and variances since the filters were weighed
        self._rows = {origin: ORIGIN}
        self._free = list(range(ORIGIN + 1, size))
        self._parked: dict[int, Parked] = {}
        self._counts: dict[int, int] = {}
        self._surprises: dict[int, bool] = {}  # whether an answer's last score, if a surprise, was high
        self._time = 0
        self._level_sum = self._level_squares = 0.0
        self._weigh()
        self._summarize()

    def __contains__(self, key: int) -> bool:
        return key in self._counts

    @property
    def level(self) -> float:
        """What drift now adds to a score."""
        return self._mixture[LEVEL][MEAN]

    def drift(self) -> float:
        """How far the level has typically been from where it is now."""
        now, time = self.level / self.first_noise, max(self._time, 1)
        square = self._level_squares / time - 2 * now * self._level_sum / time + now * now
        return self.first_noise * math.sqrt(max(square, 0))

    def level_error(self) -> float:
        """How far the level may be from its long-run mean, of which a short search sees only a part."""
        unseen = min(MOST_UNSEEN_DRIFT, UNSEEN_STEPS * float(self._weights @ _STEP))
        return math.hypot(self.drift(), unseen * self.noise)

    def add(self, key: int, parent: int) -> None:
        """A new answer, about to be observed. Its parent is the origin or has been scored."""
        above = self._follow(parent)
        row = self._rows[key] = self._take_row(keep=above)
        shared = _INHERITANCE * self._by_row[above] + self._by_row[USUAL_CHANGE]
        shared[row] = _INHERITANCE * shared[above] + shared[USUAL_CHANGE] + _CHANGE_VARIANCE
        self._set_row(row, shared)

    def observe(self, key: int, score: float) -> None:
        row, filters = self._follow(key), self._filters
        self._time += 1
        self._level_variance += _STEP_VARIANCE
        shared = self._by_row[row] + self._by_row[LEVEL]
        variance, error = shared[row] + shared[LEVEL] + 1.0, shared[MEAN]
        error -= score - self._zero
        self._forecasts.append((error, variance))

        was_high, miss = self._surprises.pop(key, None), error.item(self._likeliest) / self.noise
        count = self._counts.get(key, 0)
        self._counts[key] = count + 1
        if not count:
            variance = self._allow_for_surprise(row, score, shared, variance, answers_share=1.0)
        elif miss * miss > SURPRISE**2 * variance.item(self._likeliest):
            # When repeated, a surprise is the answer's own, as at its first score. After two ordinary scores it is an
            # outlier. At the second score, either of the two may be the wild one.
            self._surprises[key] = is_high = miss < 0
            answers_share = 1.0 if is_high == was_high else 0.5 if count == 1 else 0.0
            variance = self._allow_for_surprise(row, score, shared, variance, answers_share)

        filters -= np.multiply(shared[:MEAN, None] / variance, shared, out=self._scratch)
        if self._time % (REWEIGH if self._time > REWEIGH else 4) == 0:
            self._weigh()
        self._summarize()
        level = self.level / self.first_noise
        self._level_sum += level
        self._level_squares += level * level

    def shift(self) -> None:
        """The level may have jumped, so that earlier scores compare with later ones only through shared answers."""
        self._level_variance += SURPRISE**2
        self._summarize()

    def mean(self, key: int) -> float:
        mean = self.means.get(key)
        return self._zero + float(self._parked[key].mean @ self._weights) if mean is None else mean

    def may_be_wild(self, key: int) -> bool:
        """Whether an answer's estimate rests on one score, or on two that disagree. Its variance does not show that."""
        return self._counts[key] < 2 + (key in self._surprises)

    def follow(self, key: int) -> None:
        """Bring a scored answer back among those that are followed."""
        if key not in self._rows:
            self._follow(key)
            self._summarize()

    def park(self, key: int) -> None:
        """Stop following an answer, to make room."""
        if self._rows.get(key, ORIGIN) != ORIGIN:
            row, filters = self._rows.pop(key), self._filters
            variance = filters[row, row] + 2 * filters[row, LEVEL] + filters[LEVEL, LEVEL]
            self._parked[key] = Parked(mean=filters[row, MEAN].copy(), variance=variance, time=self._time)
            self._free.append(row)
            self.means.pop(key, None)

    def difference(self, key: int, other: int) -> tuple[float, float]:
        """The mean and standard deviation of how much better one followed answer is than another."""
        one, two, mixture = self._rows[key], self._rows[other], self._mixture
        variance = mixture[one][one] + mixture[two][two] - 2 * mixture[one][two]
        return self.means[key] - self.means[other], self.noise * math.sqrt(max(variance, 0))

    def best_look(self, leader: int, rivals: Iterable[int], pending: Mapping[int, int]) -> tuple[int, float]:
        """Which followed answer to score again, and the worth of that look, in units of the noise.

        One look seldom changes the lead. So its worth is what knowing the answer's true score would add to the
        leader's, times the share of the doubt that it removes. `pending` counts the scores that are on their way.
        """
        mixture, rows, noise, first = self._mixture, self._rows, self.noise, self._rows[leader]
        lead, level = mixture[first], mixture[LEVEL]
        leader_reach, leader_share = _reach(self._variance(first), pending.get(leader, 0))
        choice, most = leader, 0.0
        for key in rivals:
            row = rows[key]
            own = mixture[row]
            gap = (lead[MEAN] - own[MEAN]) / noise
            # The covariances of the gap with a score of each.
            with_rival, with_leader = own[row] - own[first], lead[first] - own[first]
            if key == leader or gap * gap > 6 * (with_rival + with_leader):
                continue
            with_level = level[row] - level[first]
            reach, share = _reach(self._variance(row), pending.get(key, 0))
            by_rival, by_leader = abs(with_rival + with_level) * reach, abs(with_leader - with_level) * leader_reach
            if share * by_rival * NORMAL_PEAK > most and (worth := share * expected_excess(gap, by_rival)) > most:
                choice, most = key, worth
            if (
                leader_share * by_leader * NORMAL_PEAK > most
                and (worth := leader_share * expected_excess(gap, by_leader)) > most
            ):
                choice, most = leader, worth
        return choice, most

    def _allow_for_surprise(
        self, row: int, score: float, shared: Floats, variance: Floats, answers_share: float
    ) -> Floats:
        """Widen each forecast until the score is no surprise, and return its variance. `shared` is its covariances.

        The answer is made less certain by its share of that, and the rest is this score's noise.
        """
        filters, error, limit = self._filters, shared[MEAN], FURTHEST * self.noise
        if (is_far := np.abs(error) > limit).any():
            error.clip(-limit, limit, out=error)
            near = score - self._zero - filters[LEVEL, MEAN] + error
            filters[row, MEAN, is_far] = (answers_share * near + (1 - answers_share) * filters[row, MEAN])[is_far]
        excess: Floats = np.maximum((error / (SURPRISE * self.noise)) ** 2 - variance, 0)
        own = answers_share * excess
        filters[row, row] += own
        shared[row] += own
        return variance + excess

    def _variance(self, row: int) -> float:
        """Of an answer plus the level."""
        level = self._mixture[LEVEL]
        return abs(self._mixture[row][row] + 2 * level[row] + level[LEVEL])

    def _weigh(self) -> None:
        if self._forecasts:
            errors, variances = np.array(self._forecasts).swapaxes(0, 1)
            self._forecasts.clear()
            student = 9 * np.log1p((errors / self.noise).clip(-FURTHEST, FURTHEST) ** 2 / (8 * variances)) + np.log(
                variances
            )
            self._log_likelihood = MEMORY * self._log_likelihood - student.sum(axis=0) / 2
        log_weights = self._log_likelihood + _LOG_PRIOR
        self._likeliest = int(log_weights.argmax())
        weights = np.exp(log_weights - log_weights[self._likeliest])
        self._weights: Floats = weights / weights.sum()

    def _summarize(self) -> None:
        """As lists, since single numbers are slow to take from an array."""
        mixture: list[list[float]] = self._flat.dot(self._weights).reshape(len(self._filters), -1).tolist()
        self._mixture, zero, counts = mixture, self._zero, self._counts
        self.means = {key: zero + mixture[row][MEAN] for key, row in self._rows.items() if key in counts}

    def _set_row(self, row: int, values: Floats) -> None:
        self._filters[row], self._filters[:, row] = values, values[:MEAN]

    def _follow(self, key: int) -> int:
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = self._take_row()
            parked = self._parked.pop(key)
            # What is known of it is its score at the time, so it errs as the level does, in the other direction.
            shared = -self._filters[LEVEL]
            shared[row] = parked.variance - shared[LEVEL] + _STEP_VARIANCE * (self._time - parked.time)
            shared[MEAN] = parked.mean
            self._set_row(row, shared)
        return row

    def _take_row(self, keep: int = ORIGIN) -> int:
        """A free row, or else that of the answer least likely to lead."""
        if not self._free:
            hopes = {
                key: mean + 2 * self.noise * math.sqrt(self._variance(row))
                for key, mean in self.means.items()
                if (row := self._rows[key]) not in (ORIGIN, keep)
            }
            self.park(min(hopes, key=hopes.__getitem__))
        return self._free.pop()


def _reach(variance: float, pending: int) -> tuple[float, float]:
    """For an answer of this variance, once the pending scores have come: how far knowing it would move the mean of
    something, for each unit of their covariance now, and the share of its variance that one more score removes."""
    left = variance / (1 + pending * variance)
    return (math.sqrt(left) / variance, left / (left + 1)) if variance else (0.0, 0.0)


def expected_excess(gap: float, deviation: float) -> float:
    """The mean of max(x − gap, 0), for a normal x about zero."""
    z = gap / deviation
    return deviation * (math.exp(-z * z / 2) * NORMAL_PEAK - z * math.erfc(z * 0.5**0.5) / 2)
