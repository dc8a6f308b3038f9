"""Noisy scores: what is looked at again, and what is reported."""

import itertools
import math
import random
from statistics import fmean

import pytest
from noisy_problems import Climb, evaluations, holds, purposes

import treequest as tq


@pytest.mark.parametrize("rescores", [None, 0.5, 1, 6])
def test_looks_stay_within_rescores(rescores):
    world = Climb(noise=1)
    tq.search(world.problem(), budget=40, rescores=rescores, seed=0)
    assert 0.6 < (len(world.seen) - 40) / (40 * (rescores or 3)) <= 1


@pytest.mark.parametrize("minimize", [False, True])
def test_the_result_comes_from_fresh_evaluations_in_alternation(minimize):
    result = tq.search(Climb(noise=1).problem(minimize=minimize), budget=40, seed=0)
    fresh, sign = evaluations(result.state, "confirm"), -1 if minimize else 1
    assert len(fresh) >= 12
    assert [one.node for one in fresh] == [result.state.best_node, -1] * (len(fresh) // 2)
    assert result.best_score == pytest.approx(fmean(one.score for one in fresh[::2]))
    assert result.gain == pytest.approx(sign * (result.best_score - fmean(one.score for one in fresh[1::2])))
    assert 0 < result.gain_interval[0] < result.gain < result.gain_interval[1]
    assert result.best_interval[0] < result.best_score < result.best_interval[1]
    assert result.top_k(1) == [(result.best_state, result.best_score)]


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1e-3, 1e3)])
def test_the_units_of_the_scores_do_not_matter(scale, shift):
    plain, other = Climb(noise=1), Climb(noise=1)
    other.score = lambda answer: Climb.score(other, answer) * scale + shift
    results = [tq.search(world.problem(), budget=1, rescores=40, seed=0) for world in (plain, other)]
    assert plain.seen == other.seen
    assert (results[1].best_interval[0] - shift) / scale == pytest.approx(results[0].best_interval[0], abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("penalty", [-1e3, -1e9, -1e18, -1e300])
@pytest.mark.parametrize("crashes", [{0, 5, 6, 11}, {1, 4, 9, 10}])
def test_a_huge_penalty_for_a_crash_spoils_no_other_estimate(penalty, crashes):
    world = Climb(noise=0.1)
    world.score = lambda answer: penalty if answer[0] in crashes else Climb.score(world, answer)
    result = tq.search(world.problem(), budget=30, seed=0)
    for node in result.state.tree.get_nodes():
        assert node.score == pytest.approx(penalty if node.state[0] in crashes else node.state[1], rel=0.01, abs=0.4)
    assert result.best_score == pytest.approx(result.best_state[1], abs=0.2) and result.gain > 0


def test_one_wild_score_does_not_win():
    world = Climb(noise=0.1, change=-1, spread=0.1)
    world.score = lambda answer: 1e6 if answer[0] == 7 and world.seen.count(answer) == 1 else Climb.score(world, answer)
    result = tq.search(world.problem(), budget=20, seed=0)
    assert result.best_state == Climb.start
    assert result.state.score_of(6) < 0
    assert [one.node for one in evaluations(result.state, "look")].count(6) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("speedup", [2, 100])
def test_intervals_hold_when_noise_is_in_proportion_to_the_time(speedup):
    held = []
    for seed in range(40):
        rng = random.Random(seed)
        problem = tq.Problem(
            lambda _: 10 / speedup, lambda time, rng=rng: time * (0.95 + rng.expovariate(20)), start=10.0, minimize=True
        )
        result = tq.search(problem, budget=1, rescores=24)
        held += [holds(result.best_interval, 10 / speedup), holds(result.gain_interval, 10 - 10 / speedup)]
    assert fmean(held) >= 0.9


def test_a_start_that_was_rejected_by_accident_still_has_to_be_beaten():
    world = Climb(change=-1, spread=0.1)
    world.score = lambda answer: tq.Rejected("flaky") if len(world.seen) == 1 else answer[1]
    result = tq.search(world.problem(), budget=5)
    assert (result.best_state, result.best_score, result.gain) == (Climb.start, 0, 0)


def test_a_machine_that_speeds_up_is_no_gain():
    starts = 0
    for seed in range(10):
        world = Climb(noise=0.02, change=-0.01, spread=0, seed=seed)
        world.score = lambda answer, world=world: Climb.score(world, answer) + len(world.seen) / 400
        starts += tq.search(world.problem(), budget=30, seed=seed).best_state == Climb.start
    assert starts >= 9


def test_a_judge_that_mostly_repeats_its_mark_is_found_out():
    honest = 0
    for seed in range(10):
        world = Climb(spread=0, seed=seed)
        world.score = lambda answer, rng=world.errors: rng.choices((6, 7, 10), (4, 92, 4))[0]
        honest += tq.search(world.problem(), budget=40, seed=seed).best_score < 8
    assert honest == 10


def test_noise_is_found_although_the_leader_always_gets_the_top_mark():
    world = Climb()
    world.score = lambda answer: 10 if answer[0] == 1 else 5 + world.errors.gauss(0, 1) * (answer[0] > 0)
    assert purposes(tq.search(world.problem(), budget=30, seed=0).state)["confirm"] > 0


def test_estimates_stay_on_the_scale():
    world = Climb(change=0.5)
    world.score = lambda answer: min(10, max(0, round(answer[1] + world.errors.gauss(0, 1))))
    result = tq.search(world.problem(), budget=40, seed=0)
    assert all(0 <= node.score <= 10 for node in result.state.tree.get_nodes())
    assert 0 <= result.best_interval[0] <= result.best_interval[1]


def test_a_target_reached_by_luck_does_not_end_the_search():
    for seed in range(5):
        world = Climb(noise=1, spread=0, seed=seed)
        result = tq.search(world.problem(), budget=40, target=1.2, seed=seed)
        assert any(score >= 1.2 for node in result.state.tree.get_nodes() for score in node.evaluations)
        assert (result.stop_reason, result.calls) == ("budget", 40)


def test_a_target_that_is_really_reached_ends_it():
    result = tq.search(Climb(noise=0.3, change=0.5).problem(), budget=100, target=4, seed=0)
    assert result.stop_reason == "target" and result.calls < 60
    assert result.best_state[1] >= 4


def test_an_answer_that_met_the_target_is_returned():
    for seed in range(15):
        result = tq.search(Climb(noise=1, change=0.2, seed=seed).problem(), budget=40, target=2, seed=seed)
        assert result.stop_reason == "budget" or result.best_state != Climb.start


def test_the_top_of_a_noisy_scale_can_be_a_target():
    world = Climb(change=0.5, spread=0.5)
    world.score = lambda answer: min(10, round(answer[1] + 5 + world.errors.gauss(0, 0.7)))
    result = tq.search(world.problem(), budget=200, target=10, seed=0)
    assert result.stop_reason == "target" and result.best_state[1] > 4


def test_an_answer_that_sometimes_fails_tests_which_the_start_passes_is_not_returned():
    right = 0
    for seed in range(30):
        world = Climb(spread=0.1, seed=seed)

        def generate(parent, world=world):  # every third one is far better, by cutting a corner
            serial, truth = world.generate(world.start)
            return serial, truth + 5 * (serial % 3 == 0)

        def score(answer, rng=world.errors):
            return tq.Rejected("a race") if answer[1] > 2 and rng.random() < 0.5 else answer[1]

        result = tq.search(tq.Problem(generate, score, start=world.start), budget=40, seed=seed)
        right += result.best_state == max((one for one in world.made if one[0] % 3), key=lambda one: one[1])
    assert right >= 23  # the few probes of scores that seem exact may all pass


@pytest.mark.parametrize("start", [Climb.start, None])
def test_a_test_that_fails_at_random_does_not_cost_the_best_answer(start):
    kept = 0
    for seed in range(8):
        world = Climb(seed=seed)
        world.score = lambda answer, rng=world.errors: tq.Rejected("flaky") if rng.random() < 0.2 else answer[1]
        result = tq.search(world.problem(start=start), budget=40, seed=seed)
        kept += result.best_state == max(world.made, key=lambda answer: answer[1])
    assert kept >= 6


def test_an_evaluator_that_raises_on_some_looks_still_gives_a_result():
    world = Climb(noise=1)
    world.score = lambda answer: 1 / 0 if len(world.seen) % 5 == 0 else Climb.score(world, answer)
    result = tq.search(world.problem(), budget=40, seed=0)
    assert any(one.score is None for one in evaluations(result.state, "look", "confirm"))
    assert result.gain_interval[0] > 0


def test_equal_texts_share_their_evaluations():
    rng, texts, seen = random.Random(0), itertools.cycle(["good", "start", "bad"]), []

    def evaluate(text):
        seen.append(text)
        return {"good": 3, "start": 0, "bad": -3}[text] + rng.gauss(0, 1)

    result = tq.search(tq.Problem(lambda parent: next(texts), evaluate, start="start"), budget=18, seed=0)
    assert result.best_state == "good" and seen.count("bad") < 6
    for node in result.state.tree.get_nodes():
        assert len(node.evaluations) == seen.count(node.state)


def test_a_noisy_holdout_is_repeated_in_alternation():
    world, held_out = Climb(noise=1), Climb(noise=0.1, seed=1)
    result = tq.search(world.problem(holdout=held_out.evaluate), budget=30, seed=0)
    assert held_out.seen == [result.best_state, Climb.start] * 6
    assert result.holdout_gain == pytest.approx(result.best_state[1], abs=0.2)


def test_a_holdout_that_keeps_raising_is_given_up():
    result = tq.search(Climb().problem(holdout=lambda answer: 1 / 0), budget=5)
    assert (result.holdout_score, result.holdout_gain) == (None, None)
    assert purposes(result.state)["holdout"] <= 4


def test_without_a_start_the_leader_is_measured_afresh():
    result = tq.search(Climb(noise=1).problem(start=None), budget=30, seed=0)
    assert {one.node for one in evaluations(result.state, "confirm")} == {result.state.best_node}
    assert result.gain is None and holds(result.best_interval, result.best_state[1])


def test_scores_that_a_generator_gave_are_never_taken_again():
    world = Climb(noise=1)

    class Refiner:
        draft, evaluate = staticmethod(world.generate), staticmethod(world.evaluate)
        with_feedback = staticmethod(lambda answer, feedback: answer)

        def __call__(self, parent):
            raise AssertionError("the runner calls the steps")

    result = tq.search({"own": lambda parent: ((-1, 0.0), -5.0), "refiner": Refiner()}, budget=30, seed=0)
    assert (-1, 0.0) not in world.seen and len(world.seen) > 30
    assert math.isfinite(result.best_score) and result.best_interval is not None
