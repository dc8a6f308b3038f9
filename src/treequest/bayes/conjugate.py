"""Conjugate posteriors of a mean score, for AB-MCTS-A (Inoue et al. 2025).

Each prior turns (count, sum, sum of squares) into a posterior's parameters, and draws the mean from those.
A draw takes numbers or arrays alike.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite, sqrt
from typing import Any, TypeAlias

import numpy as np

# Below this many arms, scalar draws are quicker than NumPy's fixed cost for an array of parameters.
WIDE = 12


def _check_positive(prior: object, *names: str) -> None:
    for name in names:
        value = getattr(prior, name)
        if not 0 < value < inf:
            raise ValueError(f"{type(prior).__name__}'s {name} must be above 0 and finite, not {value!r}")


@dataclass(frozen=True)
class GaussianPrior:
    """Normal-inverse-chi-squared: a mean `m` worth `kappa` scores, and a variance `tau_square` worth `nu`."""

    m: float = 0.0
    kappa: float = 1.0
    nu: float = 1.0
    tau_square: float = 0.1

    def __post_init__(self) -> None:
        _check_positive(self, "kappa", "nu", "tau_square")
        if not isfinite(self.m):
            raise ValueError(f"GaussianPrior's m must be finite, not {self.m!r}")

    def with_mean(self, mean: float) -> GaussianPrior:
        return replace(self, m=mean)

    def posterior(self, count: float, total: float, squares: float) -> tuple[float, ...]:
        """The location, scale and degrees of freedom of the mean's Student t."""
        pull = self.kappa * self.m
        kappa, nu = self.kappa + count, self.nu + count
        mean = (pull + total) / kappa
        scatter = abs(squares + pull * self.m - kappa * mean * mean)  # rounding can take it just below 0
        return mean, sqrt((self.nu * self.tau_square + scatter) / (nu * kappa)), nu

    @staticmethod
    def draw(rng: np.random.Generator, posterior: Sequence[Any]) -> Any:
        mean, scale, freedom = posterior
        return mean + scale * rng.standard_t(freedom)

    @staticmethod
    def describe(posterior: Sequence[float]) -> dict[str, float]:
        return {"mean": posterior[0], "scale": posterior[1]}


@dataclass(frozen=True)
class BetaPrior:
    """Beta(a, b); a score s adds s to `a` and 1 − s to `b`."""

    a: float = 0.5
    b: float = 0.5

    def __post_init__(self) -> None:
        _check_positive(self, "a", "b")

    def with_mean(self, mean: float) -> BetaPrior:
        return BetaPrior(max(mean, 1e-6), max(1 - mean, 1e-6))

    def posterior(self, count: float, total: float, squares: float) -> tuple[float, ...]:
        return self.a + total, self.b + abs(count - total)

    @staticmethod
    def draw(rng: np.random.Generator, posterior: Sequence[Any]) -> Any:
        return rng.beta(*posterior)

    @staticmethod
    def describe(posterior: Sequence[float]) -> dict[str, float]:
        a, b = posterior
        return {"mean": a / (a + b), "scale": sqrt(a * b / (a + b + 1)) / (a + b)}


Prior: TypeAlias = GaussianPrior | BetaPrior


class Arms:
    """Many posteriors of one family, in contiguous columns."""

    __slots__ = ("_columns",)

    def __init__(self) -> None:
        self._columns: Sequence[array[float]] = ()

    def put(self, arm: int, posterior: Sequence[float]) -> None:
        """Set an arm's posterior. New arms may come in any order, as long as all are set before a draw."""
        if not self._columns:
            self._columns = tuple([array("d") for _ in posterior])
        for column, value in zip(self._columns, posterior):  # noqa: B905 (strict triples the time)
            while len(column) <= arm:
                column.append(value)
            column[arm] = value

    def largest_draw(self, prior: Prior, rng: np.random.Generator) -> int:
        """Thompson sampling: draw once from each arm, and return the place of the largest."""
        count, draw = len(self._columns[0]), prior.draw
        if count == 1:
            return 0
        if count >= WIDE:
            return int(draw(rng, [np.frombuffer(column) for column in self._columns]).argmax())
        draws = [draw(rng, posterior) for posterior in zip(*self._columns)]  # noqa: B905
        return draws.index(max(draws))
