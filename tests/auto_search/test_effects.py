"""The regressions under AutoSearch, against posteriors that are known."""

import numpy as np
import pytest
from scipy.stats import norm

from treequest.bayes.effects import Effect, chance, observe_event, observe_number, total


@pytest.mark.parametrize("happened", [True, False])
def test_one_event_gives_the_exact_posteriors_mean_and_variance(happened):
    first, second = Effect([0.5]), Effect([2.0])
    likelihood = observe_event([first, second], 0, -0.7, happened)
    grid = np.linspace(-7, 7, 2001)
    weight = norm.pdf(grid, scale=0.5**0.5) * norm.cdf((1 if happened else -1) * (grid - 0.7) / 3**0.5)
    mean = np.average(grid, weights=weight)
    assert likelihood == pytest.approx(np.trapezoid(weight, grid))
    assert (first.mean[0], first.variance[0]) == pytest.approx((mean, np.average((grid - mean) ** 2, weights=weight)))


def test_numbers_give_the_conjugate_posterior():
    effect = Effect([4.0])
    for value in (1.0, 2.0, 6.0):
        observe_number([effect], 0, 1.0, value, noise=2.0)
    assert (effect.mean[0], effect.variance[0]) == pytest.approx((3 / 1.75, 1 / 1.75))


def test_the_chance_of_each_group_is_recovered():
    rng, shared, groups = np.random.default_rng(0), Effect([1.0]), {0.05: Effect([1.0]), 0.6: Effect([1.0])}
    for _ in range(1500):
        for truth, effect in groups.items():
            observe_event([shared, effect], 0, 0.0, rng.random() < truth)
    assert [chance(*total([shared, effect], 0, 0.0)) for effect in groups.values()] == pytest.approx(
        [*groups], abs=0.03
    )


def test_drift_lets_an_effect_follow_a_change():
    fixed, drifting = Effect([1.0]), Effect([1.0], drift=0.02)
    for value in [0.0] * 200 + [5.0] * 20:
        for effect in (fixed, drifting):
            observe_number([effect], 0, 0.0, value, noise=1.0)
    assert fixed.mean[0] < 1 < 4 < drifting.mean[0]
