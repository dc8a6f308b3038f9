"""Calls that fail, hang or come late, and servers that misbehave."""

import asyncio
import itertools
import math
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest
from chat_server import HANG, ChatServer, Response
from support import ALGORITHMS, Gauge

import treequest as tq
from treequest.demo import tour
from treequest.llm import Chat, refiner


def live(parent):
    return "x", random.random()


def dead(parent):
    raise ConnectionError("refused")


def scripted(*steps):
    """A generator that raises or returns each step in turn, and then works."""
    steps = iter(steps)

    def generate(parent):
        step = next(steps, ("x", 0.5))
        if isinstance(step, BaseException):
            raise step
        return step

    return generate


def trials_of(result):
    return list(result.state.trial_store.finished_trials.values())


@pytest.mark.parametrize(
    ("step", "kept", "cost"),
    [
        (ValueError("bad"), None, 0),
        (("reply", None), ("reply", None), 0),
        (tq.Result("reply", math.nan, 3), tq.Result("reply", math.nan, 3), 3),
        (tq.FailedCall("no score", 2, "reply"), "reply", 2),
        ("only a reply", "only a reply", 0),
    ],
)
def test_a_failure_keeps_its_reply_and_its_cost(step, kept, cost):
    result = tq.search(scripted(step), budget=3)
    failed = trials_of(result)[0]
    assert (result.calls, result.failures, result.cost, len(result.state.tree)) == (3, 1, cost, 3)
    assert (failed.trial_status, repr(failed.result), failed.cost) == ("FAILED", repr(kept), cost)


def test_a_score_out_of_range_ends_the_search_with_everything_kept():
    with pytest.raises(tq.SearchError, match="outside the range") as raised:
        tq.search(scripted(("fine", 0.5), ("too good", 7)), tq.ABMCTSA(), budget=9)
    assert isinstance(raised.value.__cause__, ValueError)
    assert [trial.result for trial in trials_of(raised.value.result)] == [tq.Result("fine", 0.5), ("too good", 7)]


@pytest.mark.parametrize(("budget", "message"), [(2, "no answer.*refused"), (100, "keeps failing.*refused")])
def test_when_nothing_works_the_cause_is_raised(budget, message):
    with pytest.raises(tq.SearchError, match=message) as raised:
        tq.search({"a": dead, "b": dead}, budget=budget, patience=0.2)
    assert isinstance(raised.value.__cause__, ConnectionError)
    assert raised.value.result.calls <= 10
    assert (raised.value.result.best_state, raised.value.result.path) == (None, [])


@pytest.mark.parametrize("concurrency", [1, 8, 64])
@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_a_dead_model_gets_at_most_ten_of_a_hundred_calls(algo, concurrency):
    gauge = Gauge(dead, seconds=0.003)
    result = tq.search({"dead": gauge, "live": Gauge(live, 0.0005)}, algo, budget=100, concurrency=concurrency)
    assert 1 <= gauge.calls <= 10
    assert len(result.state.tree) - 1 == 100 - gauge.calls


def test_a_checkpoint_spent_on_failures_says_why_and_what_to_do(tmp_path):
    for generate in (dead, live):
        with pytest.raises(tq.SearchError, match=r"refused\n.*raise budget, or delete .*run\.db"):
            tq.search(generate, budget=2, checkpoint=tmp_path / "run.db")


def test_a_rested_model_that_recovers_is_used_again():
    recovering = scripted(*[ConnectionError()] * 4)
    result = tq.search({"a": recovering, "b": lambda parent: ("x", 0.0)}, tq.MultiArmedBanditUCBAlgo(), budget=100)
    assert result.failures == 4
    assert sum(node.action == "a" for node in result.state.tree.get_nodes()) > 40


def test_a_model_that_fails_more_often_than_not_is_still_used():
    steps = [step for streak in (1, 2, 2, 3, 4, 5, 6, 7) for step in [("x", 0.5), *[ValueError()] * streak]]
    assert tq.search(scripted(*steps), budget=len(steps), patience=0).failures == 30


def test_a_late_answer_is_kept():
    numbers, timed_out, delivered = itertools.count(), threading.Event(), threading.Event()

    def generate(parent):
        if next(numbers) == 0:
            timed_out.wait(20)
            return tq.Result("late", 1.0, cost=5)
        delivered.wait(20)
        return "second", 0.1

    def on_result(state, trial):
        (timed_out if trial.trial_status == "FAILED" else delivered).set()

    result = tq.search(generate, budget=2, timeout=0.5, on_result=on_result)
    assert (result.best_state, result.cost, result.failures, len(result.state.tree)) == ("late", 5, 0, 3)


def test_an_async_call_that_hangs_is_cancelled_at_the_end():
    numbers, cancelled = itertools.count(), threading.Event()

    async def generate(parent):
        try:
            await asyncio.sleep(0 if next(numbers) else 1e6)
        except asyncio.CancelledError:
            cancelled.set()
            raise
        return "x", 0.5

    assert trials_of(tq.search(generate, budget=3, timeout=0.3))[0].error == "TimeoutError: no answer in 0.3 s"
    assert cancelled.wait(20)


def test_a_call_that_hangs_for_ever_cannot_keep_the_process_alive():
    program = """
import itertools, time, treequest as tq
numbers = itertools.count()
print(tq.search(lambda parent: (next(numbers) or time.sleep(1e6), 0.5), budget=4, timeout=0.3).failures)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60).strip() == "1"


def writer(server, **options):
    return refiner(Chat("model", base_url=server.url, **options), "Write.", lambda text: random.random())


def test_rate_limits_server_errors_a_hang_and_an_overlong_prompt():
    with ChatServer() as server:
        generate = writer(server, max_retries=1)
        generate(None)
        too_long = Response("the request exceeds the available context size", 400)
        server.script("a", 429, "b", 429, 429, "c", 500, 500, "d", HANG, "e", too_long)
        result = tq.search(generate, budget=12, timeout=1)
    errors = [trial.error for trial in trials_of(result) if trial.error]
    assert [("429" in e, "500" in e, "Timeout" in e, "context size" in e).index(True) for e in errors] == [0, 1, 2, 3]
    assert (result.calls, len(result.state.tree)) == (12, 9)


def test_the_server_restarts_mid_run(tmp_path):
    with ChatServer(latency=0.005) as server:
        restart, reported = threading.Timer(1.0, server.start), []

        def on_result(state, trial):
            reported.append(trial.trial_id)
            if len(reported) == 10:
                server.stop()
                restart.start()

        options = {"checkpoint": tmp_path / "run.db", "on_result": on_result}
        result = tq.search(writer(server, max_retries=0), budget=50, concurrency=4, **options)
        restart.join()
    assert 1 <= result.failures <= 12
    assert len(server.requests) <= result.calls == 50
    assert list(tq.load(tmp_path / "run.db").trial_store.finished_trials) == reported


def test_a_server_that_takes_two_calls_at_a_time_is_not_flooded():
    slots = threading.Semaphore(2)

    def limited(parent):
        if not slots.acquire(blocking=False):
            raise ConnectionError("429")
        time.sleep(0.03)
        slots.release()
        return live(parent)

    assert tq.search(limited, budget=100, concurrency=8, patience=0).failures < 35


def test_the_width_comes_back_after_an_outage():
    steps, together = itertools.count(), threading.Barrier(4, timeout=20)

    def generate(parent):
        step = next(steps)
        if step < 6:
            dead(parent)
        return step >= 36 and together.wait(), 0.5

    assert tq.search(generate, budget=40, concurrency=4).failures == 6


@pytest.mark.parametrize("algo", [tq.ABMCTSM(), tq.TreeOfThoughtsBFSAlgo(), tq.AutoSearch()], ids=repr)
def test_prompts_that_are_too_long_are_not_taken_for_an_outage(algo):
    assert tq.search(lambda parent: dead(parent) if parent else live(parent), algo, budget=18, patience=0.3).calls == 18


def test_a_cost_of_none_is_an_unreported_cost():
    assert tq.search(scripted(tq.Result("x", 0.5, None)), budget=1).best_state == "x"
    with pytest.raises(tq.SearchError, match="max_cost needs costs"):
        tq.search(scripted(tq.Result("x", 0.5, None)), budget=9, max_cost=1)


def test_exiting_in_the_callers_thread_exits_and_on_ours_is_a_failure():
    with pytest.raises(SystemExit) as raised:
        tq.search(scripted(("x", 0.5), SystemExit(1)), budget=9)
    assert (raised.value.result.calls, raised.value.result.best_state) == (2, "x")
    assert tq.search(scripted(SystemExit(1)), budget=9, concurrency=2).failures == 1


def test_an_error_that_does_not_unpickle_does_not_break_a_process_pool():
    # Like openai's errors, this one's constructor needs more than its `args`.
    refuse = partial(exec, "import urllib.error; raise urllib.error.ContentTooShortError('slow down', b'')")
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        result = tq.search({"a": refuse, **tour.generators()}, tq.MultiArmedBanditUCBAlgo(), budget=3, executor=pool)
    assert [trial.error and "slow down" in trial.error for trial in trials_of(result)] == [True, None, None]
