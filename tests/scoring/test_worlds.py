"""Small seeded runs of `python -m benchmarks.noise`. The limits allow for how few they are."""

from statistics import fmean

import pytest

from benchmarks.noise.measure import mean_and_error, measure

JUDGED = pytest.param("judged_writing", marks=pytest.mark.needs("shared"))

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("world", ["timing", "busy_machine", "warming", JUDGED, "outliers", "skew", "drift", "marks"])
def test_scores_are_unbiased_and_intervals_hold(world):
    # A short search sees too little of a slow drift to allow for it.
    budget, seeds = (100, 25) if world in ("warming", "drift") else (30, 40)
    runs = [measure(world, seed, budget=budget) for seed in range(seeds)]
    bias, error = mean_and_error(run.score_error for run in runs)
    assert abs(bias) < 3 * error
    assert fmean(run.holds_score for run in runs) >= 0.8
    assert fmean(run.holds_gain for run in runs) >= 0.8
    assert max(run.evaluations for run in runs) <= 4


@pytest.mark.parametrize("world", ["nothing_helps", "all_the_same"])
def test_the_start_is_returned_when_nothing_helps(world):
    assert fmean(measure(world, seed, budget=20).returned_start for seed in range(80)) >= 0.95


@pytest.mark.parametrize("world", ["timing", "outliers"])
def test_looks_gain_more_than_as_many_fixed_repeats(world):
    looks, fixed = (fmean(measure(world, seed, repeats).gain for seed in range(20)) for repeats in (None, 4))
    assert looks > fixed
