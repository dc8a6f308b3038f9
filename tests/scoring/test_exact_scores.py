"""An evaluator whose scores repeat is hardly called again, and changes nothing."""

import math

import pytest
from noisy_problems import Climb, purposes
from support import ALGORITHMS, shape

import treequest as tq


class Shares(Climb):
    def score(self, answer):
        return 1 / (1 + math.exp(-answer[1]))


@pytest.mark.parametrize("calls", [1, 9, 10, 45])
@pytest.mark.parametrize("start", [Climb.start, None])
def test_it_costs_three_evaluations_and_one_for_every_ten_calls(calls, start):
    world = Climb()
    result = tq.search(world.problem(start=start), budget=calls, seed=0)
    assert 0 < len(world.seen) - calls - (start is not None) <= 3 + calls // 10
    assert result.best_score == max(answer[1] for answer in world.seen) == result.best_state[1]
    assert result.best_interval == (result.best_score, result.best_score)
    assert result.gain_interval == (None if start is None else (result.best_score, result.best_score))


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("target", [None, 0.8])
def test_a_seeded_search_makes_the_same_choices_as_without_looks(name, target):
    results = [
        tq.search(Shares().problem(), ALGORITHMS[name], budget=25, seed=3, target=target, rescores=rescores)
        for rescores in (None, 0)
    ]
    assert shape(results[0].state) == shape(results[1].state)
    assert results[0].stop_reason == results[1].stop_reason
    assert purposes(results[0].state)["look"] > 0
    assert purposes(results[1].state) == {"start": 1}


def test_without_a_repeat_no_interval_is_claimed():
    result = tq.search(Climb(noise=1).problem(), budget=10, rescores=0)
    assert (result.best_interval, result.gain_interval) == (None, None)
    assert result.gain > 0


def test_rounding_is_not_noise():
    world = Climb()
    world.score = lambda answer: (10 + answer[1]) * (1 + len(world.seen) % 3 * 2e-16)
    tq.search(world.problem(), budget=30)
    assert len(world.seen) <= 31 + 6


@pytest.mark.parametrize("minimize", [False, True])
def test_a_start_that_is_only_equalled_is_returned(minimize):
    result = tq.search(Climb(spread=0).problem(minimize=minimize), budget=5)
    assert (result.best_state, result.gain, result.gain_interval) == (Climb.start, 0, (0, 0))


def test_a_start_that_meets_the_target_needs_no_call():
    result = tq.search(Climb().problem(), budget=5, target=0)
    assert (result.calls, result.stop_reason, result.best_state) == (0, "target", Climb.start)


def test_any_scored_answer_beats_a_rejected_start():
    world = Climb()
    world.score = lambda answer: answer[1] if answer[0] else tq.Rejected("it does not compile")
    result = tq.search(world.problem(), budget=5)
    assert result.best_state == max(world.made, key=lambda answer: answer[1])
    assert result.gain == math.inf


def test_the_holdout_sees_the_start_and_the_returned_answer_once_each():
    held_out = []

    def holdout(answer):
        held_out.append(answer)
        return 2 * answer[1] + 5

    result = tq.search(Climb().problem(holdout=holdout, minimize=True), budget=20)
    assert held_out == [result.best_state, Climb.start]
    assert result.holdout_score == 2 * result.best_score + 5
    assert result.holdout_gain == pytest.approx(2 * result.gain) and result.gain > 0
