"""Mean score against what was spent, and the saving of one such curve over another."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treequest.bayes.arrays import Floats
from treequest.comparison.bootstrap import Measurement, weights

Spending: TypeAlias = Literal["calls", "cost"]

# A longer curve is read at this many points, under 1% apart, so that a resample does not cost every call.
MAX_POINTS = 1000

# Sums of the same numbers in another order must count as equal.
_ROUNDING = 1 + 1e-10


class CurveEvent(NamedTuple):
    """Something that one problem paid for, and its score afterwards."""

    problem: int  # its place among the problems
    score: float
    cost: float = 0.0
    calls: int = 1


@dataclass(frozen=True, eq=False)
class Curve:
    """How one algorithm's problems improved as it spent. Curves to be compared list the same problems in one order.

    Each event belongs to a problem, happens at a step, and adds to that problem's calls, cost and score.
    """

    initial: Floats  # each problem's score before any call
    problem: NDArray[np.intp]
    step: NDArray[np.intp]
    added: Floats  # a row each for calls, cost and score
    minimize: bool = False

    @classmethod
    def of_events(cls, initial: ArrayLike, events: Iterable[CurveEvent], minimize: bool = False) -> Curve:
        """From what a study did, in order."""
        initial = np.asarray(initial, dtype=float)
        latest, problems, added = initial.tolist(), [], []
        for event in events:
            problems.append(event.problem)
            added.append((event.calls, event.cost, event.score - latest[event.problem]))
            latest[event.problem] = event.score
        rows = np.array(added, dtype=float).reshape(-1, 3).T
        return cls(initial, np.array(problems, dtype=np.intp), np.arange(len(problems)), rows, minimize)

    @cached_property
    def resampled(self) -> dict[str, Floats]:
        """The mean "calls", "cost" and "score" of a problem: a row for each resample, and a column for each point."""
        steps = int(self.step.max(initial=0)) + 1
        ends = np.arange(1, steps + 1)
        if steps > MAX_POINTS:
            ends = np.unique(np.geomspace(steps / MAX_POINTS, steps, MAX_POINTS).round())
        problems, points = len(self.initial), len(ends) + 1
        cell = self.problem * points + ends.searchsorted(self.step + 1) + 1
        means = {}
        for name, added, first in zip(("calls", "cost", "score"), self.added, (0, 0, self.initial), strict=True):
            table = np.bincount(cell, added, problems * points).reshape(problems, points).astype(float, copy=False)
            table[:, 0] = first
            means[name] = _rounded((weights(problems) @ table).cumsum(axis=1))
        return means

    @property
    def calls(self) -> Floats:
        """The mean number of calls on a problem, at each point. The first point is before any."""
        return self.resampled["calls"][0]  # type: ignore[no-any-return]

    @property
    def cost(self) -> Floats:
        """The mean cost of a problem, at each point."""
        return self.resampled["cost"][0]  # type: ignore[no-any-return]

    @property
    def score(self) -> Floats:
        """The mean score, at each point."""
        return self.resampled["score"][0]  # type: ignore[no-any-return]

    @property
    def final_score(self) -> Measurement:
        return Measurement(self.resampled["score"][:, -1], len(self.initial))

    def scores_at(self, spent: Floats, by: Spending) -> Floats:
        """The mean score once each of `spent` has gone on a problem, on average: a row for each resample."""
        rows = zip(self.resampled[by], self.resampled["score"], strict=True)
        return np.array([score[paid.searchsorted(spent * _ROUNDING, "right") - 1] for paid, score in rows])


def _rounded(sums: Floats) -> Floats:
    """To twelve digits of the largest, so that changes which cancel leave 0, and not 1e-18 or -0."""
    return sums.round(min(300, 12 - math.ceil(math.log10(np.abs(sums).max() or 1.0)))) + 0.0


def difference(curve: Curve, baseline: Curve) -> Measurement:
    """The final mean score less the baseline's, paired by problem."""
    return Measurement(curve.final_score.samples - baseline.final_score.samples, len(curve.initial))


def saving(curve: Curve, baseline: Curve, by: Spending = "calls", at: float | None = None) -> Measurement:
    """How many times less `curve` spends than `baseline` for the same mean score. Below 1, it spends more.

    With a budget `at` for each problem, both stop there, or where the baseline ended if that is sooner. The saving is
    the budget over what `curve` spent to reach the baseline's score. If it fell short, it is what the baseline spent
    to reach the score of `curve`, over what `curve` spent.

    By default the budget is what the one that ends lower had spent when it first got there. What it spent afterwards
    in vain is not counted, or an algorithm would save over itself.

    There is no saving, and the value is NaN, when one of them improved nothing or spent nothing.
    """
    ours, theirs = (_Rising(each, by) for each in (curve, baseline))
    if at is not None:
        theirs.stop_at(np.full(len(theirs.total), at))
        ours.stop_at(theirs.total)
    level = np.minimum(ours.final, theirs.final)
    we_spent, they_spent = ours.spent_to_reach(level), theirs.spent_to_reach(level)
    if at is not None:
        has_reached = ours.final >= theirs.final - ours.slack
        we_spent = np.where(has_reached, we_spent, ours.total)
        they_spent = np.where(has_reached, theirs.total, they_spent)
    ratio = np.divide(they_spent, we_spent, out=np.full(len(level), np.nan), where=(we_spent > 0) & (they_spent > 0))
    return Measurement(ratio, len(curve.initial), least=0.0)


class _Rising:
    """A curve in every resample, with higher scores better."""

    def __init__(self, curve: Curve, by: Spending) -> None:
        self._spent = curve.resampled[by]
        self._score = curve.resampled["score"] * (-1 if curve.minimize else 1)
        self._rows = np.arange(len(self._spent))
        self.total, self.final = self._spent[:, -1], self._score[:, -1]
        self.slack = np.abs(self._score).max() * (_ROUNDING - 1)

    def stop_at(self, budget: Floats) -> None:
        last = (self._spent <= budget[:, None] * _ROUNDING).sum(axis=1) - 1
        self.total, self.final = self._spent[self._rows, last], self._score[self._rows, last]

    def spent_to_reach(self, level: Floats) -> Floats:
        spent: Floats = self._spent[self._rows, (self._score >= level[:, None] - self.slack).argmax(axis=1)]
        return spent
