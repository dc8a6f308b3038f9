"""Curves, savings and their intervals."""

import math

import numpy as np
import pytest

from benchmarks.quality.curves import curve_of_rounds, geometric_mean, mean_curve
from treequest.comparison.curves import Curve, CurveEvent, difference, saving


def steady(gain, calls=8, cost=0.0, problems=12):
    """Every problem gains the same at every call."""
    return curve_of_rounds([gain * np.arange(1, calls + 1)] * problems, cost)


def solving(rng, chances, calls=16):
    """Each call solves its problem with that problem's chance."""
    return curve_of_rounds(np.maximum.accumulate(rng.random((len(chances), calls)) < chances[:, None], axis=1))


@pytest.mark.parametrize("at", [None, 4, 8, math.inf])
def test_twice_the_pace_saves_half_the_calls(at):
    assert saving(steady(0.2), steady(0.1), at=at).interval == pytest.approx((2, 2))
    assert saving(steady(0.1), steady(0.2), at=at).value == pytest.approx(0.5)


def test_a_saving_in_cost_follows_the_prices():
    fast_and_expensive, slow_and_cheap = steady(0.2, cost=4), steady(0.1, cost=1)
    assert saving(fast_and_expensive, slow_and_cheap, "cost").value == pytest.approx(0.5)
    assert saving(fast_and_expensive, slow_and_cheap, "cost", at=math.inf).value == pytest.approx(0.5)
    assert format(saving(steady(0.2), steady(0.1), "cost")) == "n/a"


def test_calls_spent_in_vain_count_only_at_a_stated_budget():
    early = curve_of_rounds([[0.5, 1, 1, 1, 1, 1, 1, 1]] * 12)
    assert saving(early, early).interval == (1, 1)
    assert saving(early, early, at=8).value == pytest.approx(4)


def test_there_is_no_saving_over_an_algorithm_that_improved_nothing():
    assert math.isnan(saving(steady(0.1), steady(0.0)).value)
    assert difference(steady(0.1), steady(0.0)).value == pytest.approx(0.8)
    assert Curve.of_events([3.0, 5.0], []).final_score.value == 4


def test_a_study_is_read_in_its_own_order_and_sign():
    def study(*rows):
        return Curve.of_events([10, 10], [CurveEvent(problem, score, cost=2) for problem, score in rows], minimize=True)

    turns, focused = study((0, 8), (1, 10), (0, 6), (1, 10), (0, 4)), study((0, 8), (0, 6), (0, 4), (0, 2))
    assert turns.score.tolist() == [10, 9, 9, 8, 8, 7]
    assert (turns.calls[-1], turns.cost[-1]) == (2.5, 5)
    assert saving(focused, turns).value == pytest.approx(5 / 3)
    assert difference(focused, turns).value == -1


def test_changes_that_cancel_leave_no_trace():
    assert f"{curve_of_rounds([[0.1, 0.7, 0.3, 0.0]] * 7).final_score}" == "0 (0 to 0)"


def test_a_long_curve_is_read_to_within_a_hundredth():
    def study(gain):
        return Curve.of_events([0] * 50, (CurveEvent(call % 50, gain * (call // 50 + 1)) for call in range(20_000)))

    assert study(1).final_score.value == pytest.approx(400)
    assert saving(study(7), study(1)).value == pytest.approx(7, rel=0.01)


def test_repeats_are_averaged_and_savings_combine():
    assert mean_curve([steady(0.1), steady(0.3)]).score == pytest.approx(steady(0.2).score)
    both = geometric_mean([saving(steady(0.8), steady(0.1)), saving(steady(0.2), steady(0.1))])
    assert f"{both:.1f}" == "4.0 (4.0 to 4.0)"


def test_intervals_are_paired_by_problem():
    scores = np.random.default_rng(0).random((30, 1))
    better, worse = curve_of_rounds(scores + 0.01), curve_of_rounds(scores)
    assert np.ptp(worse.final_score.interval) > 0.15
    assert difference(better, worse).interval == pytest.approx((0.01, 0.01))


def test_one_problem_gives_no_interval():
    assert saving(steady(0.2, problems=1), steady(0.1, problems=1)).interval == (0, math.inf)


@pytest.mark.parametrize("problems", [10, 40])
def test_equal_algorithms_seldom_seem_to_differ(problems):
    rng, false_savings, false_differences = np.random.default_rng(0), 0, 0
    for _ in range(100):
        chances = rng.beta(0.4, 1, problems)
        first, second = solving(rng, chances), solving(rng, chances)
        low, high = saving(first, second).interval
        false_savings += not low <= 1 <= high
        low, high = difference(first, second).interval
        false_differences += not low - 1e-9 <= 0 <= high + 1e-9
    assert false_savings <= 7
    assert false_differences <= 7


def test_a_real_saving_is_found():
    rng = np.random.default_rng(0)
    low, high = saving(solving(rng, np.full(400, 0.15), 32), solving(rng, np.full(400, 0.05), 32)).interval
    assert 2 < low < math.log(0.85) / math.log(0.95) < high < 4.5
