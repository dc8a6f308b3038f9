"""A gain is claimed only by a verdict: fresh scores of one candidate and the start, from one run."""

import itertools
import math
import random
from statistics import fmean

import pytest
import virtual_time
from noisy_problems import Climb, evaluations
from virtual_time import taking

import treequest as tq
from benchmarks.noise import verdicts


@pytest.mark.slow
@pytest.mark.parametrize("case", verdicts.FALSE_GAINS.values())
def test_where_no_answer_is_better_about_one_search_in_forty_claims_a_gain(case):
    assert sum(map(case, range(200))) <= 10


@pytest.mark.slow
@pytest.mark.parametrize("case", list(verdicts.INTERVALS.values())[:2])
def test_intervals_hold(case):
    assert fmean(map(case, range(200))) >= 0.87


def test_the_sentence_gives_the_leader_its_gain_and_what_is_returned():
    world = Climb(noise=1, change=0.01, spread=0, seed=1)
    results = (tq.search(world.problem(), budget=6, seed=seed) for seed in itertools.count())
    result = next(one for one in results if not one.leader.is_root() and not one.confirmed)
    rounds = len(evaluations(result.state, "confirm")) // 2
    assert result.leader_interval[0] <= 0 and (result.best_state, result.gain) == (Climb.start, 0)
    assert f"vary between runs. #{result.leader.expand_idx} led, and was measured {rounds} more times" in str(result)
    assert str(result).endswith("The start is kept.")


@pytest.mark.parametrize(("better", "rounds"), [(0.123456789, 1), (1, 3)])
def test_equal_scores_prove_as_much_as_a_tie_is_surprising(better, rounds):
    result = tq.search(tq.Problem(lambda parent: better, float, start=0), budget=1)
    assert (result.confirmed, result.leader_interval) == (True, (better, better))
    assert len(evaluations(result.state, "confirm")) == 2 * rounds


def test_with_no_rescores_scores_are_taken_at_their_word_and_nothing_is_confirmed():
    result = tq.search(Climb(noise=0.1, change=1).problem(), budget=5, rescores=0)
    assert (result.best_state, result.confirmed, result.leader_interval) == (result.leader.state, False, None)


def paid(price, function):
    return lambda argument: tq.current_call().charge(price) or function(argument)


def test_the_verdict_is_paid_before_calls_and_before_repeats_of_the_holdout():
    world = Climb(noise=0.1, change=5, spread=0)
    problem = tq.Problem(world.generate, paid(0.15, world.score), start=world.start, holdout=paid(0.15, world.score))
    result = tq.search(problem, max_cost=2)
    assert result.confirmed and result.cost <= 2
    assert (len(evaluations(result.state, "confirm")) >= 4, len(evaluations(result.state, "holdout"))) == (True, 2)


@pytest.mark.parametrize("limit", [{"max_cost": 0.5}, {"max_seconds": 25}])
def test_a_limit_too_small_for_any_verdict_says_so_before_the_first_call(limit, caplog):
    world = Climb(noise=1)
    problem = tq.Problem(taking(1, world.generate), taking(10, paid(0.2, world.score)), start=world.start)
    result = virtual_time.search(problem, **limit)
    assert (result.calls, result.best_state, result.stop_reason) == (0, Climb.start, *limit)
    assert "too small: measuring a winner beside the start" in caplog.text


def test_time_is_held_back_for_the_verdict():
    world = Climb(noise=0.1, change=1)
    result = virtual_time.search(
        tq.Problem(taking(7, world.generate), taking(1, world.score), start=world.start), max_seconds=200
    )
    assert (result.stop_reason, result.confirmed) == ("max_seconds", True) and result.calls > 10


def test_a_target_that_was_met_by_one_lucky_pass_is_taken_back():
    passes = iter([0, 1, 0])
    problem = tq.Problem(lambda parent: random.random(), lambda answer: next(passes, 0))
    assert tq.search(problem, budget=2, target=1).stop_reason == "budget"


class Evaluator:
    """What a user may have in one run: its level, noise, drift, ties and check are this run's own."""

    def __init__(self, rng, task):
        self.rng, self.task, self.calls = rng, task, 0
        self.level, self.noise, self.drift = rng.choice([0, 3]), rng.choice([0, 0.3]), rng.choice([0, 0, 0.02])
        self.digits, self.rejects = rng.choice([0, 9]), rng.choice([None, None, 0, 1])

    def is_rejected(self, answer):
        return answer[0] % 2 == self.rejects

    def __call__(self, answer):
        self.calls += 1
        tq.current_call().charge(0.02)
        if self.is_rejected(answer):
            return tq.Rejected("it fails the check")
        return round(answer[1] + self.level + self.drift * self.calls + self.rng.gauss(0, self.noise), self.digits)


@pytest.mark.parametrize("seed", range(60))
def test_through_kills_resumes_and_changed_evaluators(seed, tmp_path):
    rng, world, path, standing = random.Random(seed), Climb(change=0.3, seed=seed), tmp_path / "0.db", None
    evaluator = None
    for run in range(1, 5):
        if evaluator is None or rng.random() < 0.6:
            evaluator, standing = Evaluator(rng, rng.choice([None, f"version {run}"])), None
        killed, kill_at = tmp_path / f"{run}.db", evaluator.calls + rng.choice([math.inf, rng.randint(1, 25)])

        def evaluate(answer, evaluator=evaluator, killed=killed, kill_at=kill_at, path=path):
            if evaluator.calls == kill_at:
                tq.storage.copy(path, killed)
            return evaluator(answer)

        timed = taking(1, evaluate)
        timed.task = evaluator.task
        earlier = tq.load(path).length if path.exists() else 0
        limits = {"budget": 5 * rng.randint(1, run), "max_cost": rng.choice([None, 0.6 * run])}
        problem = tq.Problem(taking(3, world.generate), timed, start=world.start)
        result = virtual_time.search(problem, concurrency=rng.choice([1, 4]), checkpoint=path, seed=seed, **limits)

        fresh = [one for one in result.state.entries(earlier) if hasattr(one, "purpose") or hasattr(one, "trial_id")]
        verdict = list(itertools.takewhile(lambda one: getattr(one, "purpose", "") == "confirm", reversed(fresh)))
        if result.confirmed and {one.node for one in verdict} != {-1, result.leader.expand_idx}:
            assert evaluator.task and standing == (result.best_state, result.gain_interval)
        assert result.confirmed or result.best_state == Climb.start or evaluator.is_rejected(Climb.start)
        assert result.cost <= max(limits["max_cost"] or math.inf, tq.load(path).cost if not fresh else 0) + 0.13
        if evaluator.is_rejected(result.best_state) and limits["max_cost"] is None:
            assert all(evaluator.is_rejected(node.state) for node in result.state.tree.get_nodes())
        if killed.exists():
            path = killed
        else:
            standing = result.best_state, result.gain_interval
