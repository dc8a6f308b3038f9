"""Second looks with every algorithm, in studies, on executors, and under limits."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from noisy_problems import Climb, edit_share, evaluations, noisy_share, purposes
from support import ALGORITHMS, Gauge

import treequest as tq

START = (0, 0.1)


def assert_confirmed(result):
    assert result.gain_interval[0] > 0
    assert result.best_score == pytest.approx(result.best_state[1], abs=0.06)
    assert purposes(result.state)["confirm"] >= 8


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("concurrency", [1, 4])
def test_every_algorithm(name, concurrency):
    problem = tq.Problem(edit_share, noisy_share, start=START)
    result = tq.search(problem, ALGORITHMS[name], budget=20, concurrency=concurrency)
    assert_confirmed(result)
    assert sum(purposes(result.state).values()) <= 60


def test_threads():
    with ThreadPoolExecutor(3) as pool:
        assert_confirmed(
            tq.search(tq.Problem(edit_share, noisy_share, start=START), budget=20, concurrency=3, executor=pool)
        )


@pytest.mark.slow
def test_processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        problem = tq.Problem(edit_share, noisy_share, start=START, holdout=noisy_share)
        result = tq.search(problem, budget=20, concurrency=2, executor=pool)
    assert_confirmed(result)
    assert result.holdout_gain > 0


@pytest.mark.parametrize("run", [tq.search, lambda *given, **options: asyncio.run(tq.asearch(*given, **options))])
def test_an_async_evaluator(run):
    async def evaluate(answer):
        await asyncio.sleep(0)
        return noisy_share(answer)

    assert_confirmed(run(tq.Problem(edit_share, evaluate, start=START), budget=20, concurrency=3))


def test_timed_evaluations_run_alone_while_calls_overlap():
    generate, evaluate = Gauge(edit_share, 0.01), Gauge(noisy_share, 0.001)
    result = tq.search(tq.Problem(generate, evaluate, start=START), budget=20, concurrency=4, eval_concurrency=1)
    assert_confirmed(result)
    assert evaluate.most_at_once == 1 < generate.most_at_once
    fresh = [one.node for one in evaluations(result.state, "confirm")]
    assert fresh == [fresh[0], -1] * (len(fresh) // 2)


@pytest.mark.parametrize("concurrency", [1, 5])
def test_each_problem_of_a_study_has_its_own_noise(concurrency):
    worlds = {"exact": Climb(), "noisy": Climb(noise=0.3), "hopeless": Climb(noise=1, change=-2, spread=0.1)}
    problems = {name: world.problem() for name, world in worlds.items()}
    study = tq.search_many(problems, budget_each=20, concurrency=concurrency, seed=0)
    assert len(worlds["exact"].seen) <= 21 + 5 < len(worlds["noisy"].seen) <= 80
    assert study["exact"].gain_interval == (study["exact"].gain,) * 2
    assert 0 < study["noisy"].gain_interval[0] < study["noisy"].gain
    assert study["hopeless"].best_state == Climb.start


def priced(function, price):
    def paid(given):
        tq.current_call().charge(price)
        return function(given)

    return paid


@pytest.mark.parametrize("concurrency", [1, 4])
@pytest.mark.parametrize(("call", "evaluation"), [(1.0, 0.05), (1.0, 0.5), (0.1, 1.0)])
def test_money_is_held_back_for_the_confirmation(call, evaluation, concurrency):
    problem = tq.Problem(priced(edit_share, call), priced(noisy_share, evaluation), start=START)
    result = tq.search(problem, max_cost=60, concurrency=concurrency)
    assert_confirmed(result)
    assert result.stop_reason == "max_cost" and 50 < result.cost <= 60 + 1e-9
    assert sum(one.cost for one in evaluations(result.state, "look", "confirm")) <= result.cost / 2 + evaluation


def test_money_is_held_back_for_every_problem_of_a_study():
    problem = tq.Problem(priced(edit_share, 1), priced(noisy_share, 0.3), start=START)
    study = tq.search_many(dict.fromkeys("abc", problem), tq.ABMCTSA(), max_cost=120, concurrency=4)
    assert study.cost <= 120 + 1e-9
    for result in study.values():
        assert_confirmed(result)
