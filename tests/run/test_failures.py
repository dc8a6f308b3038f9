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
from support import ALGORITHMS, Gauge

import treequest as tq
from treequest.demo import tour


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


@pytest.fixture
def quick_pauses(monkeypatch):
    monkeypatch.setattr("treequest.run.health.FIRST_PAUSE", 0.002)
    monkeypatch.setattr("treequest.run.health.FIRST_REST", 0.002)


class Server:
    """Takes `width` calls at once, and turns the others away with `refusal`."""

    def __init__(self, width, refusal=tq.Unavailable):
        self.slots, self.refusal = threading.Semaphore(width), refusal
        self.answer = Gauge(live, seconds=0.01)

    def __call__(self, parent):
        if not self.slots.acquire(blocking=False):
            raise self.refusal()
        try:
            return self.answer(parent)
        finally:
            self.slots.release()


class OtherClientError(Exception):
    def __init__(self, status_code=429):
        self.status_code = status_code


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_calls_that_a_busy_server_turns_away_use_no_budget(algo):
    result = tq.search(Server(8), algo, budget=48, concurrency=64)
    assert (result.calls, result.failures, len(result.state.tree)) == (48, 0, 49)


def test_many_searches_on_one_busy_server_each_get_their_budget():
    server = Server(8)
    study = tq.search_many(dict.fromkeys(map(str, range(20)), server), tq.BestOfN(), budget_each=8, concurrency=64)
    assert {len(result.state.tree) for result in study.values()} == {9}
    assert server.answer.most_at_once == 8


def test_another_clients_rate_limit_slows_the_search_and_counts_in_the_budget():
    result = tq.search(Server(2, OtherClientError), tq.BestOfN(), budget=100, concurrency=8)
    assert result.calls == 100
    assert 0 < result.failures < 30


def test_an_outage_is_waited_out(quick_pauses):
    result = tq.search(scripted(("x", 0.5), *[tq.Unavailable()] * 8), budget=5)
    assert (result.failures, len(result.state.tree)) == (0, 6)


def test_retry_after_is_honoured_and_the_wait_is_announced(caplog):
    times = []

    def generate(parent):
        times.append(time.monotonic())
        if len(times) == 1:
            raise tq.Unavailable(retry_after=2, message="slow down")
        return live(parent)

    assert tq.search(generate, budget=1).failures == 0
    assert times[1] - times[0] >= 2
    assert "is unavailable. Waiting 2 s, and up to 3600 s in all: slow down" in caplog.text


@pytest.mark.parametrize(
    ("error", "options", "message"),
    [
        (tq.Unavailable(retry_after=90_000), {}, "stayed unavailable"),
        (tq.Unavailable(retry_after=6, is_unreachable=True), {}, "stayed unavailable"),
        (tq.Unavailable(), {"patience": 0.1}, "stayed unavailable"),
        (tq.Refused("wrong key"), {}, "refused.*wrong key"),
    ],
)
def test_a_server_that_is_given_up_leaves_the_whole_budget(error, options, message, tmp_path):
    with pytest.raises(tq.SearchError, match=message) as raised:
        tq.search(scripted(*[error] * 99), budget=9, concurrency=8, checkpoint=tmp_path / "run.db", **options)
    assert raised.value.result.calls == 0
    assert len(tq.search(live, budget=9, checkpoint=tmp_path / "run.db").state.tree) == 10


@pytest.mark.parametrize(("error", "failures"), [(tq.Refused("no such model"), 0), (OtherClientError(401), 1)])
def test_a_refused_action_is_dropped_and_the_others_go_on(error, failures):
    refused = Gauge(scripted(*[error] * 99))
    result = tq.search({"refused": refused, "live": live}, tq.MultiArmedBanditUCBAlgo(), budget=20)
    assert (refused.calls, result.calls, result.failures) == (1, 20, failures)


def test_a_call_that_has_paid_counts_even_if_its_server_is_then_unavailable(quick_pauses):
    steps = scripted(tq.Unavailable())

    def generate(parent):
        tq.current_call().charge(2)
        return steps(parent)

    result = tq.search(generate, budget=3)
    assert (result.calls, result.failures, result.cost) == (3, 1, 6)


@pytest.mark.parametrize("problems", [1, 300])
def test_a_typo_costs_a_handful_of_calls(problems):
    generate = Gauge(lambda parent: random.random(), seconds=0.01)
    problem = tq.Problem(generate, lambda answer: answer.scroe)
    with pytest.raises(tq.SearchError, match=r"keeps failing.*scroe"):
        tq.search_many(dict.fromkeys(map(str, range(problems)), problem), budget=999, concurrency=64, patience=0.5)
    assert generate.calls <= 7


def test_the_width_comes_back_after_an_outage(quick_pauses):
    steps, together = itertools.count(), threading.Barrier(4, timeout=20)

    def generate(parent):
        step = next(steps)
        if step < 6:
            dead(parent)
        return step >= 36 and together.wait(), 0.5

    assert tq.search(generate, budget=40, concurrency=4).failures == 6


@pytest.mark.parametrize("algo", [tq.ABMCTSM(), tq.TreeOfThoughtsBFSAlgo(), tq.AutoSearch()], ids=repr)
def test_prompts_that_are_too_long_are_not_taken_for_an_outage(algo, quick_pauses):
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


def test_a_call_that_times_out_and_then_fails_is_reported_once():
    reported, calls = [], itertools.count()

    async def generate(parent):
        number = next(calls)
        while number == 0 and not reported:
            await asyncio.sleep(0.001)
        if number == 0:
            raise tq.FailedCall("too late", cost=7)
        await asyncio.sleep(0.005)
        return "x", 0.5

    result = tq.search(generate, budget=5, timeout=0.2, on_result=lambda state, trial: reported.append(trial))
    assert result.cost == 7
    assert [trial.trial_id for trial in reported].count(reported[0].trial_id) == 1


class Drafter:
    """Scores its own answers, on a server of their own."""

    def __init__(self, draft, evaluate, server):
        self.draft, self.evaluate, self.evaluate_server = draft, evaluate, server

    def __call__(self, parent):
        raise NotImplementedError

    def with_feedback(self, state, feedback):
        return state


def test_the_search_ends_when_one_action_keeps_failing_and_the_others_judge_is_refused():
    has_tripped, calls = threading.Event(), itertools.count(1)

    def fails(parent):
        if next(calls) == 3:
            has_tripped.set()
        raise ValueError

    verdicts = scripted(0.5, 0.5, tq.Refused("no quota"))
    judged = Drafter(lambda parent: random.random(), lambda answer: has_tripped.wait(9) and verdicts(answer), "judge")
    with pytest.raises(tq.SearchError, match="no action is left"):
        actions = {"failing": Drafter(fails, live, "tests"), "judged": judged}
        tq.search(actions, tq.BestOfN(), budget=50, concurrency=8, patience=0.1, rescores=0, max_seconds=10)
