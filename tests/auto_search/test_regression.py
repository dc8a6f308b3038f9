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
    likelihood = regression([-0.7], [2]).observe_event(0, ONE, [effect], happened)
    grid = np.linspace(-7, 7, 2001)
    weight = norm.pdf(grid, scale=0.5**0.5) * norm.cdf((1 if happened else -1) * (grid - 0.7) / 3**0.5)
    mean = np.average(grid, weights=weight)
    assert likelihood == pytest.approx(np.trapezoid(weight, grid))
    assert (effect.mean[0], effect.variance[0]) == pytest.approx((mean, np.average((grid - mean) ** 2, weights=weight)))


def test_numbers_give_the_conjugate_posterior_when_a_feature_is_added_late():
    rng, model = np.random.default_rng(0), regression([0, 0], [4, 1])
    rows, values = rng.normal(size=(20, 3)), rng.normal(size=20)
    rows[:10, 2] = 0
    for at, (row, value) in enumerate(zip(rows, values, strict=True)):
        if at == 10:
            assert model.add_feature([0.25]) == 2
        model.observe_number(0, row[: 2 + (at >= 10)], [], value)
    covariance = np.linalg.inv(rows.T @ rows + np.diag([0.25, 1, 4]))
    assert model.covariance[0] == pytest.approx(covariance)
    assert model.mean[0] == pytest.approx(covariance @ rows.T @ values)


def test_the_chance_of_each_group_is_recovered():
    rng, model, groups = np.random.default_rng(0), regression([0], [1]), {0.05: Effect([1.0]), 0.6: Effect([1.0])}
    for _ in range(1500):
        for truth, effect in groups.items():
            model.observe_event(0, ONE, [effect], rng.random() < truth)
    found = [chance(model.mean[0, 0] + effect.mean[0], 0.0) for effect in groups.values()]
    assert found == pytest.approx(list(groups), abs=0.03)


def test_drift_lets_an_effect_follow_a_change():
    fixed, drifting = Effect([1.0]), Effect([1.0], drift=0.02)
    for value in [0.0] * 200 + [5.0] * 20:
        for effect in (fixed, drifting):
            regression([0], [0]).observe_number(0, ONE, [effect], value)
    assert fixed.mean[0] < 1 < 4 < drifting.mean[0]
