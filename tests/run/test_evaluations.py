"""Evaluations other than a trial's first: their money, their time, and when a stored verdict stands."""

import asyncio
import contextlib
import functools
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import virtual_time
from virtual_time import taking

import treequest as tq
from treequest.llm import judge


def rising(price=0.0):
    """A generator whose every answer is better than the last."""
    numbers = itertools.count(1)

    def generate(parent):
        tq.current_call().charge(price)
        return next(numbers) + 0.123456

    return generate


def paid(price):
    def evaluate(answer):
        tq.current_call().charge(price)
        return answer

    return evaluate


def test_a_deadline_leaves_time_for_the_verdict_of_a_quick_evaluator():
    assert virtual_time.search(tq.Problem(taking(0.07, rising()), taking(0, float), start=0.0), max_seconds=1).confirmed


def test_a_deadline_leaves_time_for_the_verdict_behind_a_queue_of_evaluations():
    problem = tq.Problem(taking(10, rising()), taking(5, float), start=0.0)
    result = virtual_time.search(problem, max_seconds=600, concurrency=16, eval_concurrency=1, seed=0)
    assert result.confirmed


def test_the_task_of_a_methods_object_does_not_vouch_for_the_method(tmp_path):
    class Bench:
        task, banned = "Sort a list.", None

        def evaluate(self, answer):
            return tq.Rejected("it fails the new check") if answer == self.banned else answer

    bench, options = Bench(), {"budget": 5, "checkpoint": tmp_path / "run.db"}
    bench.banned = tq.search(tq.Problem(rising(), bench.evaluate, start=0.0), **options).best_state
    assert tq.search(tq.Problem(rising(), bench.evaluate, start=0.0), **options).best_state != bench.banned


def test_a_check_around_a_judge_is_another_evaluator(tmp_path):
    def checked(answer, inner, banned):
        return tq.Rejected("it fails the new check") if answer == banned else inner(answer)

    marks = judge(lambda prompt: f"Score: {9 if 'NEW' in prompt else 3}/10", "It is good.")
    generate, options = lambda parent: f"NEW {random.random()}", {"budget": 5, "checkpoint": tmp_path / "run.db"}
    winner = tq.search(tq.Problem(generate, marks, start="old"), **options).best_state
    stricter = functools.partial(checked, inner=marks, banned=winner)
    assert tq.search(tq.Problem(generate, stricter, start="old"), **options).best_state != winner


def test_a_judge_with_another_function_as_its_model_is_another_judge(tmp_path):
    def ask(prompt, model):
        return f"Score: {9 if ('NEW' in prompt) == (model == 'small') else 2}/10"

    for model in ("small", "large"):
        marks = judge(functools.partial(ask, model=model), "It is good.")
        problem = tq.Problem(lambda parent: f"NEW {random.random()}", marks, start="old")
        result = tq.search(problem, budget=5, checkpoint=tmp_path / "run.db")
    assert not result.confirmed


def test_money_is_kept_for_a_paid_holdout_beside_a_free_evaluator():
    result = tq.search(tq.Problem(rising(0.01), float, start=0.0, holdout=paid(0.05)), max_cost=1)
    assert result.holdout_score is not None and result.confirmed


def test_candidates_keep_to_max_cost():
    problem = tq.Problem(rising(0.1), paid(0.1), start=0.0, candidates=[number / 100 for number in range(1, 51)])
    assert tq.search(problem, max_cost=1).cost <= 1.2


def test_an_evaluator_that_always_times_out_cannot_pass_max_cost_unseen():
    bills = []

    async def evaluate(answer):
        bills.append(0.3)
        await asyncio.sleep(10_000)

    with pytest.raises(tq.SearchError):
        virtual_time.search(tq.Problem(taking(1, rising(0.01)), evaluate), max_cost=1, timeout=5)
    assert sum(bills) <= 1.3


def test_the_late_charge_of_a_holdout_is_counted():
    bills = []

    async def holdout(answer):
        await asyncio.sleep(6)
        tq.current_call().charge(0.3)
        bills.append(0.3)
        return answer

    problem = tq.Problem(taking(1, rising()), taking(1, float), start=0.0, holdout=holdout)
    assert virtual_time.search(problem, budget=5, max_cost=1, timeout=5).cost >= sum(bills) - 1e-9


def test_a_call_taken_back_from_an_executor_uses_no_budget_and_no_money():
    def stop(state, trial):
        if state.size >= 6:
            raise InterruptedError

    for _ in range(30):
        ran = []

        def generate(parent, ran=ran):
            ran.append(parent)
            return tq.Result(1, 0.5, cost=0.1)

        with ThreadPoolExecutor(2) as executor, pytest.raises(InterruptedError) as stopped:
            tq.search(generate, tq.BestOfN(), budget=200, concurrency=32, executor=executor, on_result=stop)
        assert (stopped.value.result.calls, stopped.value.result.cost) == (len(ran), pytest.approx(0.1 * len(ran)))


def test_an_evaluation_that_a_kill_cut_off_is_charged_once(tmp_path):
    path, killed, numbers = tmp_path / "run.db", tmp_path / "killed.db", itertools.count(1)

    def evaluate(answer):
        if answer > 3 and not killed.exists():
            tq.storage.copy(path, killed)
        return paid(0.1)(answer)

    def refuses(answer):
        raise tq.Refused(f"the key has expired ({next(numbers)})")

    tq.search(tq.Problem(rising(0.1), evaluate, start=0.0), budget=5, checkpoint=path)
    costs = []
    for _ in range(3):
        with contextlib.suppress(tq.SearchError):
            tq.search(tq.Problem(rising(0.1), refuses, start=0.0), budget=5, checkpoint=killed)
        costs.append(tq.load(killed).cost)
    assert costs[-1] == pytest.approx(costs[0])


def test_ten_seconds_of_429_at_the_start_do_not_end_the_search():
    class Busy(Exception):
        status_code = 429

    async def evaluate(answer):
        if virtual_time.now() < 10:
            raise Busy
        return answer

    assert virtual_time.search(tq.Problem(taking(1, rising()), evaluate, start=0.0), budget=5).confirmed


def test_more_rescores_give_a_finished_search_more_evidence(tmp_path):
    rng, scores = random.Random(1), []

    def evaluate(answer):
        scores.append(answer + rng.gauss(0, 1))
        return scores[-1]

    evaluate.task = "version 1"
    problem = tq.Problem(lambda parent: 0.8, evaluate, start=0.0)
    options = {"budget": 6, "seed": 1, "checkpoint": tmp_path / "run.db"}
    assert not tq.search(problem, rescores=1, **options).confirmed
    before = len(scores)
    tq.search(problem, rescores=50, **options)
    assert len(scores) > before
