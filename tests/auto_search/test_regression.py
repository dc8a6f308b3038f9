"""The regression under AutoSearch, against posteriors that are known."""

import numpy as np
import pytest
from scipy.stats import norm

from treequest.bayes.regression import Effect, Regression, chance

ONE = np.ones(1)


def regression(mean, variance):
    return Regression(np.array([mean], dtype=float), np.array([variance], dtype=float))


@pytest.mark.parametrize("happened", [True, False])
def test_one_event_gives_the_exact_posteriors_mean_and_variance(happened):
    effect = Effect([0.5])
    likelihood = np.exp(regression([-0.7], [2]).observe(0, ONE, [effect], happened).log_likelihood)
    grid = np.linspace(-7, 7, 2001)
    weight = norm.pdf(grid, scale=0.5**0.5) * norm.cdf((1 if happened else -1) * (grid - 0.7) / 3**0.5)
    mean = np.average(grid, weights=weight)
    assert likelihood == pytest.approx(np.trapezoid(weight, grid))
    assert (effect.mean[0], effect.variance[0]) == pytest.approx((mean, np.average((grid - mean) ** 2, weights=weight)))


def test_numbers_give_the_conjugate_posterior():
    rng, model = np.random.default_rng(0), regression([0, 0, 0], [4, 1, 0.25])
    rows, values = rng.normal(size=(20, 3)), rng.normal(size=20)
    for row, value in zip(rows, values, strict=True):
        model.observe(0, row, [], value)
    covariance = np.linalg.inv(rows.T @ rows + np.diag([0.25, 1, 4]))
    assert model.covariance[0] == pytest.approx(covariance)
    assert model.mean[0] == pytest.approx(covariance @ rows.T @ values)


def test_the_chance_of_each_group_is_recovered():
    rng, model, groups = np.random.default_rng(0), regression([0], [1]), {0.05: Effect([1.0]), 0.6: Effect([1.0])}
    for _ in range(1500):
        for truth, effect in groups.items():
            model.observe(0, ONE, [effect], rng.random() < truth)
    found = [chance(model.mean[0, 0] + effect.mean[0], 0.0) for effect in groups.values()]
    assert found == pytest.approx(list(groups), abs=0.03)


@pytest.mark.parametrize("value", [True, False, 2.5])
def test_retracting_the_last_observation_restores_the_posterior(value):
    model, effect, row = regression([0.3, -1], [2, 1]), Effect([0.5]), np.array([1.0, 0.4])
    model.observe(0, row[::-1], [effect], True)
    before = model.mean.copy(), model.covariance[0].copy(), effect.mean + effect.variance
    model.retract(model.observe(0, row, [effect], value))
    for now, then in zip((model.mean, model.covariance[0], effect.mean + effect.variance), before, strict=True):
        assert now == pytest.approx(then)


def test_retracting_an_early_number_keeps_the_later_ones():
    rng = np.random.default_rng(0)
    seen = list(zip(rng.normal(size=(9, 2)), rng.normal(size=9), strict=True))
    with_it, without = regression([0, 1], [4, 1]), regression([0, 1], [4, 1])
    updates = [with_it.observe(0, row, [], value) for row, value in seen]
    with_it.retract(updates[2])
    for row, value in seen[:2] + seen[3:]:
        without.observe(0, row, [], value)
    assert with_it.mean == pytest.approx(without.mean)
    assert with_it.covariance[0] == pytest.approx(without.covariance[0])
