"""Budgets, limits and ways of calling."""

import asyncio
import concurrent.futures
import contextvars
import itertools
import math
import random
import re
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest
from support import ALGORITHMS, Gauge, grow, shape

import treequest as tq


def generate(parent):
    return (parent or 0) + 1, random.random()


def run_async(*arguments, **options):
    return asyncio.run(tq.asearch(*arguments, **options))


@pytest.fixture(params=[tq.search, run_async], ids=["search", "asearch"])
def search(request):
    return request.param


@pytest.mark.parametrize("concurrency", [1, 7])
@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_every_call_of_the_budget_becomes_a_node(algo, concurrency):
    gauge = Gauge(generate, seconds=0.001)
    result = tq.search({"a": gauge, "b": gauge}, algo, budget=30, concurrency=concurrency)
    assert (gauge.calls, result.calls, len(result.state.tree), result.stop_reason) == (30, 30, 31, "budget")
    assert gauge.most_at_once <= concurrency
    assert (result.best_state, result.best_score) == tq.top_k(result.state, algo, 1)[0]
    assert [node.state for node in result.path] == list(range(1, result.best_state + 1))


def test_one_call_at_a_time_is_the_loop_of_step_in_the_callers_thread():
    threads, numbers, algo = set(), itertools.count(), tq.ABMCTSA()

    def numbered(parent):
        threads.add(threading.current_thread())
        number = next(numbers)
        return number, random.Random(f"0/{number}").random()

    result = tq.search({"a": numbered, "b": numbered}, algo, budget=40, seed=0)
    assert shape(result.state) == shape(grow(algo, 40))
    assert threads == {threading.current_thread()}


def test_slots_are_refilled_while_a_slow_call_runs(search):
    numbers, others_done = itertools.count(), threading.Event()

    def first_is_slow(parent):
        number = next(numbers)
        if number == 19:
            others_done.set()
        assert number or others_done.wait(20)
        return number, 0.5

    assert search(first_is_slow, budget=20, concurrency=2).failures == 0


def test_a_queue_algorithm_runs_as_wide_as_its_round():
    barrier = threading.Barrier(12, timeout=20)
    gauge = Gauge(lambda parent: (barrier.wait() if parent is not None else 0, 0.5))
    result = tq.search({"a": gauge, "b": gauge}, tq.BestFirstSearchAlgo(num_samples=6), budget=36, concurrency=50)
    assert (gauge.most_at_once, len(result.state.tree)) == (12, 37)


def test_a_thousand_async_calls_at_once_after_the_first_answer(search):
    numbers, barrier = itertools.count(), asyncio.Barrier(1000)

    async def together(parent):
        return next(numbers) and await barrier.wait(), 0.5

    assert search(together, tq.BestOfN(), budget=1001, concurrency=1000, timeout=60).failures == 0


def test_every_kind_of_generator_and_the_callers_context(search):
    label = contextvars.ContextVar("label")
    label.set("mine")

    async def coroutine(parent, name="coroutine"):
        await asyncio.sleep(0)
        return (name, label.get()), 0.5

    class Callable:
        async def __call__(self, parent):
            return await coroutine(parent, "callable")

    generators = {
        "plain": lambda parent: (("plain", label.get()), 0.5),
        "coroutine": coroutine,
        "callable": Callable(),
        "lambda": lambda parent: coroutine(parent, "lambda"),
        "partial": partial(lambda name, parent: coroutine(parent, name), name="partial"),
    }
    result = search(generators, tq.MultiArmedBanditUCBAlgo(), budget=5, concurrency=2)
    assert {node.state for node in result.state.tree.root.children} == {(name, "mine") for name in generators}


def test_plain_calls_and_on_result_stay_in_the_callers_thread_and_may_start_a_loop_or_a_search():
    threads = set()

    def generate(parent):
        threads.add(threading.current_thread())
        return asyncio.run(asyncio.sleep(0, "x")), tq.search(lambda parent: ("y", 0.5), budget=2).best_score

    assert tq.search(generate, budget=3, on_result=lambda *_: generate(None)).failures == 0

    async def notebook():
        note = lambda *_: (threads.add(threading.current_thread()) or "x", 0.5)  # noqa: E731
        return tq.search(note, budget=3, on_result=note)

    assert (asyncio.run(notebook()).failures, threads) == (0, {threading.current_thread()})


def test_an_async_call_that_blocks_its_loop_stalls_no_timeout():
    release = threading.Event()

    async def blocking(parent):
        return release.wait(60), 0.5

    with pytest.raises(tq.SearchError, match="TimeoutError"):
        tq.search(blocking, budget=1, timeout=0.05)
    release.set()


def test_search_works_inside_a_running_loop_and_asearch_uses_it():
    async def which_loop(parent):
        return asyncio.get_running_loop(), 0.5

    async def notebook():
        assert tq.search(which_loop, budget=3).best_state is not asyncio.get_running_loop()
        assert (await tq.asearch(which_loop, budget=3)).best_state is asyncio.get_running_loop()

    asyncio.run(notebook())


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))])
def test_an_executor(pool):
    from treequest.demo import tour

    with pool(2) as executor:
        result = tq.search(tour.generators(), budget=12, concurrency=2, executor=executor)
        assert (len(result.state.tree), result.failures) == (13, 0)
        assert executor.submit(abs, -1).result() == 1
    with pytest.raises(tq.SearchError, match="could not be started"):
        tq.search(generate, budget=5, executor=executor)


def test_subinterpreters_are_refused_in_plain_words():
    stand_in = type("InterpreterPoolExecutor", (ThreadPoolExecutor,), {})  # before Python 3.14
    with (
        getattr(concurrent.futures, "InterpreterPoolExecutor", stand_in)() as executor,
        pytest.raises(TypeError, match="Use a ProcessPoolExecutor"),
    ):
        tq.search(generate, budget=1, executor=executor)


def test_at_the_target_no_call_starts_and_those_in_flight_are_collected(search):
    numbers, reached = itertools.count(), threading.Event()

    def first_is_best(parent):
        number = next(numbers)
        assert number == 0 or reached.wait(20)
        return number, 0.1 if number else 0.9

    result = search(first_is_best, budget=50, concurrency=4, target=0.9, on_result=lambda *_: reached.set())
    assert (result.stop_reason, result.calls, len(result.state.tree)) == ("target", 4, 5)


def test_max_cost_counts_failed_calls_too():
    scores = itertools.cycle([0.5, math.nan])
    result = tq.search(lambda parent: tq.Result("x", next(scores), cost=0.1), budget=50, max_cost=1.0)
    assert (result.stop_reason, result.calls, result.failures) == ("max_cost", 10, 5)
    assert result.cost == pytest.approx(1.0)


def test_max_cost_leaves_room_for_the_calls_in_flight():
    gauge = Gauge(lambda parent: tq.Result("x", 0.5, cost=1), seconds=0.002)
    assert tq.search(gauge, budget=500, concurrency=64, max_cost=20).cost == 20


def test_the_results_top_k():
    scores = iter([0.1, 0.9, 0.5])
    assert tq.search(lambda parent: ("x", next(scores)), budget=3).top_k(2) == [("x", 0.9), ("x", 0.5)]


@pytest.mark.parametrize("answer", [("x", 0.5), tq.Result("x", 0.5)])
def test_max_cost_is_refused_when_a_result_reports_none(answer):
    with pytest.raises(tq.SearchError, match="max_cost needs costs") as raised:
        tq.search(lambda parent: answer, budget=50, max_cost=1)
    assert (raised.value.result.calls, raised.value.result.best_state) == (1, "x")
    assert tq.search(lambda parent: tq.Result("free", 0.5, cost=0), budget=3, max_cost=1).calls == 3


def test_money_and_tokens_do_not_mix():
    money, tokens = Gauge(generate), Gauge(generate)
    money.cost_unit, tokens.cost_unit = "money", "tokens"
    with pytest.raises(ValueError, match="prices"):
        tq.search({"a": money, "b": tokens}, budget=5, max_cost=1)
    assert money.calls == tokens.calls == 0


@pytest.mark.parametrize("budget", [2, 50])
def test_max_seconds_is_a_deadline_even_for_a_call_that_hangs(search, budget):
    numbers, release = itertools.count(), threading.Event()
    result = search(lambda parent: (next(numbers) and release.wait(60), 0.5), budget=budget, max_seconds=0.5)
    release.set()
    assert result.stop_reason == "max_seconds"
    assert [t.trial_status for t in result.state.trial_store.finished_trials.values()] == ["COMPLETE", "CANCELLED"]


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_max_depth(algo):
    result = tq.search(
        lambda parent: ((parent or 0) + 1, min(1, 0.3 + 0.3 * (parent or 0))), algo, budget=40, max_depth=2
    )
    assert len(result.state.tree) == 41
    assert max(node.depth for node in result.state.tree.get_nodes()) <= 2


def test_on_result_sees_each_trial_and_may_end_the_search(search):
    seen, gauge = [], Gauge(generate, seconds=0.002)

    def on_result(state, trial):
        assert state.tree.get_nodes()[-1].trial_id == trial.trial_id
        seen.append(trial.trial_id)
        if len(seen) == 5:
            raise LookupError("enough")

    with pytest.raises(LookupError) as raised:
        search(gauge, budget=99, concurrency=3, on_result=on_result)
    assert seen == list(raised.value.result.state.trial_store.finished_trials)
    assert len(seen) == gauge.calls <= 7


def test_the_bar_shows_the_best_score_and_the_cost_and_is_off_without_a_terminal(capsys):
    tq.search(generate, budget=3)
    assert capsys.readouterr() == ("", "")
    tq.search(lambda parent: tq.Result("x", 0.75, cost=2), budget=3, progress=True)
    assert re.search("3/3.*best 0.75, cost 6", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "budget"),
        ({"budget": 2.5}, "budget"),
        ({"concurrency": 10**6}, "concurrency must be at most"),
        ({"timeout": 0}, "timeout"),
        ({"max_cost": -1}, "max_cost"),
        ({"max_depth": 0}, "max_depth"),
        ({"target": math.nan}, "target"),
        ({"algo": tq.ABMCTSA}, "brackets"),
        ({"generate": {}}, "empty"),
        ({"generate": {"a": "gpt"}}, "'gpt'"),
        ({"budget": None}, "needs a limit"),
        ({"max_costs": 1}, "write max_cost"),
        ({"rescores": -1}, "rescores"),
        ({"executor": 4}, "Executor"),
        ({"on_result": asyncio.sleep}, "plain function"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises((TypeError, ValueError), match=message):
        tq.search(**{"generate": generate, "budget": 5, "checkpoint": tmp_path / "run.db"} | options)
    assert not list(tmp_path.iterdir())


def test_no_thread_outlives_a_search():
    async def quick(parent):
        return "x", 0.5

    tq.search(quick, budget=1)  # the event loop's thread stays, for the life of the process
    before = set(threading.enumerate())
    tq.search({"a": quick, "b": Gauge(generate, seconds=0.001)}, budget=20, concurrency=5)
    deadline = time.monotonic() + 20
    while set(threading.enumerate()) - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert set(threading.enumerate()) <= before
