"""The mixed model of AB-MCTS-M, solved without MCMC.

    score in group j ~ N(α_j, σ_y²)     α_j ~ N(μ, σ_α²)     μ ~ N(m₀, s₀²)     σ_α, σ_y ~ HalfNormal

Given the two scales everything else is Gaussian and integrates out, which leaves a density in two dimensions. It is
taken on a grid over ρ = σ_α²/σ_y² (rows) and v = σ_y² (columns), both log-spaced. In these terms every sum over
groups depends on the row alone, and each row can be centred on its own likeliest v, so that the grid follows the
thin curved ridge that many scores make.
"""

from __future__ import annotations

from math import log, sqrt
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treequest.bayes.arrays import Floats

Span: TypeAlias = tuple[float, float]

NOISE_FLOOR = 0.001  # keeps the posterior proper when scores are identical

_ROWS, _COLUMNS = 36, 20
_ROW_CENTRES = (np.arange(_ROWS) + 0.5) / _ROWS
_COLUMN_EDGES = np.arange(_COLUMNS + 1) / _COLUMNS
_MAX_PASSES = 40


class MixedPriors(NamedTuple):
    mean: float = 0.5  # m₀
    mean_sd: float = 0.2  # s₀
    group_sd: float = 0.2  # the scale of σ_α's prior
    noise_sd: float = 0.3  # the scale of σ_y's prior


class Predictive(Protocol):
    def draw(self, rng: np.random.Generator) -> Floats:
        """One next score for each group, each from its own independent draw of the parameters."""


class PriorPredictive:
    """`count` groups, when there are no scores at all."""

    def __init__(self, count: int, priors: MixedPriors) -> None:
        self._count = count
        self._priors = priors

    def draw(self, rng: np.random.Generator) -> Floats:
        mean, mean_sd, group_sd, noise_sd = self._priors
        group, noise, score = rng.standard_normal((3, self._count))
        variance = mean_sd**2 + (group_sd * group) ** 2 + np.maximum((noise_sd * noise) ** 2, NOISE_FLOOR**2)
        draws: Floats = mean + np.sqrt(variance) * score
        return draws


class ExactPosterior:
    """The posterior given each group's size and mean, and the sum of squares `within` groups.

    A group of size 0 is a new one. At least one group has a score.
    """

    def __init__(self, sizes: Floats, means: Floats, within: float, priors: MixedPriors) -> None:
        self._sizes, self._means, self._within, self._priors = sizes, means, within, priors
        self._count = count = float(sizes.sum())
        self._centre = float(sizes @ means) / count

        # Groups of one size have one weight, so a wide node costs only as much as its distinct sizes.
        self._distinct = np.array(sorted(set(sizes.tolist()) - {0.0}))
        offsets = means - self._centre
        self._sums = (self._distinct[:, None] == sizes) @ np.array([np.ones_like(offsets), offsets, offsets**2]).T

        noise = max(NOISE_FLOOR**2, within / (4 * count + 20))
        lowest = min(2 * log(priors.group_sd / priors.noise_sd), -log(count)) - 9
        rows = lowest, max(lowest + 10, log(16 * priors.group_sd**2 / noise))
        freedom = max(count - 3, 1)
        reach = min(13, 20 / freedom + 7 / sqrt(freedom))
        columns = -reach, reach
        for _ in range(_MAX_PASSES):
            mass = self._evaluate(rows, columns)
            # Columns first: until they are resolved, the rows' totals are noise.
            if better := _refocus(columns, mass.sum(0)):
                columns = better
            elif better := _refocus(rows, mass.sum(1)):
                rows = better
            else:
                break
        self._cumulative = mass.cumsum()

    def _evaluate(self, rows: Span, columns: Span) -> Floats:
        """Lay the grid over ln ρ in `rows` and ln v in `columns` around each row's mode, and return its mass."""
        mean, mean_sd, group_sd, noise_sd = self._priors
        log_ratio = rows[0] + (rows[1] - rows[0]) * _ROW_CENTRES
        ratio = np.exp(log_ratio)
        weight = 1 / (ratio[:, None] + 1 / self._distinct)
        total_weight, first, second = (weight @ self._sums).T
        offset = first / total_weight
        scatter = self._within + np.abs(second - first * offset)
        surprise = offset + (self._centre - mean)
        penalty = ratio / group_sd**2 + 1 / noise_sd**2
        row_term = np.log(weight) @ self._sums[:, 0] + log_ratio - np.log(total_weight)

        # But for μ's prior, twice the log density of ln v is −freedom·ln v − scatter/v − penalty·v.
        freedom = self._count - 3
        mode = (np.sqrt(freedom**2 + 4 * penalty * scatter) - freedom) / (2 * penalty)
        edges = np.log(np.maximum(mode, NOISE_FLOOR**2))[:, None] + (
            columns[0] + (columns[1] - columns[0]) * _COLUMN_EDGES
        )
        np.maximum(edges, 2 * log(NOISE_FLOOR), out=edges)
        width = edges[:, 1:] - edges[:, :-1]
        log_noise = edges[:, :-1] + 0.5 * width
        noise = np.exp(log_noise)
        trust = 1 / (mean_sd**2 + noise / total_weight[:, None])

        density = row_term[:, None] - freedom * log_noise
        density -= scatter[:, None] / noise
        density -= penalty[:, None] * noise
        density -= (surprise**2)[:, None] * trust
        density[width == 0] = -np.inf
        density -= density.max()
        density *= 0.5
        # The bound spares exp its slow path for underflow.
        mass: Floats = np.exp(np.maximum(density, -100.0, out=density)) * width * np.sqrt(trust)
        mass /= mass.sum()
        self._ratio, self._surprise, self._noise, self._trust = ratio, surprise, noise, trust
        return mass

    def _effects(self, cells: NDArray[np.intp]) -> tuple[Floats, Floats, Floats]:
        """In the given cells: the mean and variance of each group's α, and σ_y²."""
        rows = cells // _COLUMNS
        ratio, noise = self._ratio[rows], self._noise.take(cells)
        learnt = self._trust.take(cells) * self._priors.mean_sd**2
        mu = self._priors.mean + self._surprise[rows] * learnt
        mu_variance = self._priors.mean_sd**2 * np.abs(1 - learnt)
        shrink = 1 / (ratio * self._sizes + 1)
        return self._means + shrink * (mu - self._means), shrink * (shrink * mu_variance + ratio * noise), noise

    def _cells(self, quantiles: Floats) -> NDArray[np.intp]:
        cells: NDArray[np.intp] = self._cumulative.searchsorted(quantiles * self._cumulative[-1])
        return cells

    def draw(self, rng: np.random.Generator) -> Floats:
        count = len(self._sizes)
        mean, variance, noise = self._effects(self._cells(rng.random(count)))
        draws: Floats = mean + np.sqrt(variance + noise) * rng.standard_normal(count)
        return draws

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each group's next score, over evenly spaced quantiles of the grid."""
        mean, variance, noise = self._effects(self._cells((np.arange(128.0)[:, None] + 0.5) / 128))
        return mean.mean(0), np.sqrt((variance + noise).mean(0) + mean.var(0))


def _refocus(span: Span, mass: Floats) -> Span | None:
    """A better span for one axis, if its mass runs off an end or sits in too few cells."""
    low, high = span
    width = high - low
    cell = width / len(mass)
    spills_low, spills_high = mass[0] > 0.02, mass[-1] > 0.02
    # A bell as narrow as 0.7 of a cell is still summed to within 1e-4, and its squares sum to 0.4.
    if not (spills_low or spills_high) and (mass @ mass < 0.4 or cell < 0.02):
        return None
    occupied = np.flatnonzero(mass > 1e-4)
    new_low = low - min(width, 20) if spills_low else low + (int(occupied[0]) - 1) * cell
    new_high = high + min(width, 20) if spills_high else low + (int(occupied[-1]) + 2) * cell
    return (new_low, new_high) if spills_low or spills_high or new_high - new_low < 0.7 * width else None
