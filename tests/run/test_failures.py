"""Calls that fail, hang or come late, and servers that misbehave. `search` here is on a virtual clock."""

import asyncio
import itertools
import math
import random
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pytest
from support import ALGORITHMS, Gauge
from virtual_time import counted, now, search, search_many, taking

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
        search(dict.fromkeys("ab", taking(1, dead)), budget=budget)
    assert isinstance(raised.value.__cause__, ConnectionError)
    assert raised.value.result.calls <= 12
    assert (raised.value.result.best_state, raised.value.result.path) == (None, [])


@pytest.mark.parametrize("concurrency", [1, 8, 64])
@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_a_dead_model_gets_at_most_ten_of_a_hundred_calls(algo, concurrency):
    gauge = counted(dead, seconds=6)
    result = search({"dead": gauge, "live": taking(1, live)}, algo, budget=100, concurrency=concurrency)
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
    steps = iter([(15, tq.Result("late", 1.0, cost=5)), (8, ("second", 0.1))])

    async def generate(parent):
        return await asyncio.sleep(*next(steps))

    result = search(generate, budget=2, timeout=10)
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


class Server:
    """Takes `width` calls at once, and turns the others away with `refusal`."""

    def __init__(self, width, refusal=tq.Unavailable, answer=live):
        self.width, self.refusal, self.answer = width, refusal, counted(answer, seconds=1)

    async def call(self, argument):
        if self.answer.at_once >= self.width:
            raise self.refusal()
        return await self.answer(argument)


class OtherClientError(Exception):
    def __init__(self, status_code=429):
        self.status_code = status_code


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_calls_that_a_busy_server_turns_away_use_no_budget(algo):
    result = search(Server(8).call, algo, budget=48, concurrency=64)
    assert (result.calls, result.failures, len(result.state.tree)) == (48, 0, 49)


def test_many_searches_on_one_busy_server_each_get_their_budget():
    server = Server(8)
    study = search_many(dict.fromkeys(map(str, range(20)), server.call), tq.BestOfN(), budget_each=8, concurrency=64)
    assert {len(result.state.tree) for result in study.values()} == {9}
    assert server.answer.most_at_once == 8


def test_another_clients_rate_limit_slows_the_search_and_counts_in_the_budget():
    result = search(Server(2, OtherClientError).call, tq.BestOfN(), budget=100, concurrency=8)
    assert result.calls == 100
    assert 0 < result.failures < 30


def test_an_outage_is_waited_out():
    result = search(taking(0, scripted(("x", 0.5), *[tq.Unavailable()] * 100)), budget=5)
    assert (result.failures, len(result.state.tree)) == (0, 6)


def test_retry_after_is_honoured_and_the_wait_is_announced(caplog):
    times = []

    def generate(parent):
        times.append(now())
        if len(times) == 1:
            raise tq.Unavailable(retry_after=2, message="slow down")
        return live(parent)

    assert search(taking(0, generate), budget=1).failures == 0
    assert times[1] - times[0] >= 2
    assert "is unavailable. Waiting 2 s, and up to 3600 s in all: slow down" in caplog.text


@pytest.mark.parametrize(
    ("error", "options", "message"),
    [
        (tq.Unavailable(retry_after=90_000), {}, "stayed unavailable"),
        (tq.Unavailable(retry_after=6, is_unreachable=True), {}, "stayed unavailable"),
        (tq.Unavailable(), {"patience": 10}, "stayed unavailable"),
        (tq.Unavailable(), {}, "stayed unavailable"),
        (tq.Refused("wrong key"), {}, "refused.*wrong key"),
    ],
)
def test_a_server_that_is_given_up_leaves_the_whole_budget(error, options, message, tmp_path):
    with pytest.raises(tq.SearchError, match=message) as raised:
        search(taking(0, scripted(*[error] * 999)), budget=9, concurrency=8, checkpoint=tmp_path / "run.db", **options)
    assert raised.value.result.calls == 0
    assert len(tq.search(live, budget=9, checkpoint=tmp_path / "run.db").state.tree) == 10


@pytest.mark.parametrize(("error", "failures"), [(tq.Refused("no such model"), 0), (OtherClientError(401), 1)])
def test_a_refused_action_is_dropped_and_the_others_go_on(error, failures):
    refused = Gauge(scripted(*[error] * 99))
    result = tq.search({"refused": refused, "live": live}, tq.MultiArmedBanditUCBAlgo(), budget=20)
    assert (refused.calls, result.calls, result.failures) == (1, 20, failures)


def test_a_call_that_has_paid_counts_even_if_its_server_is_then_unavailable():
    steps = scripted(tq.Unavailable())

    def generate(parent):
        tq.current_call().charge(2)
        return steps(parent)

    result = search(taking(0, generate), budget=3)
    assert (result.calls, result.failures, result.cost) == (3, 1, 6)


@pytest.mark.parametrize("problems", [1, 300])
def test_a_typo_costs_a_handful_of_calls(problems):
    generate = counted(lambda parent: random.random(), seconds=1)
    problem = tq.Problem(generate, taking(1, lambda answer: answer.scroe))
    with pytest.raises(tq.SearchError, match=r"keeps failing.*scroe"):
        search_many(dict.fromkeys(map(str, range(problems)), problem), budget=999, concurrency=64)
    assert generate.calls <= 8


@pytest.mark.parametrize("algo", [tq.AutoSearch(), tq.BestOfN()], ids=repr)
@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("broken", [range(6), range(60), range(40, 80), range(0, 100, 2)], ids=str)
def test_problems_that_always_raise_keep_no_other_from_running(broken, concurrency, algo):
    posed = {str(number): taking(1, dead if number in broken else live) for number in range(100)}
    study = search_many(posed, algo, budget_each=3, concurrency=concurrency)
    assert [number for number in range(100) if study[str(number)].state.size != 3] == list(broken)


def test_the_width_comes_back_after_an_outage():
    generate = counted(scripted(*[ConnectionError()] * 6), seconds=1)
    assert search(generate, budget=60, concurrency=16).failures == 6
    assert generate.most_at_once == 16


@pytest.mark.parametrize("concurrency", [1, 5])
@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_an_http_error_from_the_code_under_test_fails_that_answer_alone(status, concurrency):
    numbers, times = itertools.count(1), []

    def evaluate(number):
        times.append(now())
        if number in (7, 8, 15):
            raise OtherClientError(status)
        return number / 100

    problem = tq.Problem(taking(1, lambda parent: next(numbers)), taking(1, evaluate))
    study = search_many(dict.fromkeys("abcde", problem), budget_each=6, concurrency=concurrency)
    assert (study.calls, study.failures, study.stop_reason) == (30, 3, "budget")
    assert max(times) < 150


def test_a_judge_behind_another_client_is_waited_for_and_leaves_no_answer_unscored():
    numbers, judge = itertools.count(1), Server(2, OtherClientError, float)
    problem = tq.Problem(taking(0.1, lambda parent: next(numbers)), judge.call)
    result = search(problem, tq.BestOfN(), budget=100, concurrency=16)
    assert (result.state.size, result.best_state) == (100, 100)


def test_answers_that_came_while_such_a_judge_was_down_are_scored_at_the_end():
    numbers = itertools.count(1)

    def evaluate(number):
        if 5 < now() < 40:
            raise OtherClientError(503)
        return number

    result = search(tq.Problem(taking(1, lambda parent: next(numbers)), taking(1, evaluate)), budget=20)
    assert (result.state.size, result.failures) == (20, 0)


@pytest.mark.parametrize("algo", [tq.ABMCTSM(), tq.TreeOfThoughtsBFSAlgo(), tq.AutoSearch()], ids=repr)
def test_prompts_that_are_too_long_are_not_taken_for_an_outage(algo):
    assert search(taking(1, lambda parent: dead(parent) if parent else live(parent)), algo, budget=18).calls == 18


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
        if next(calls):
            return await asyncio.sleep(1, ("x", 0.5))
        await asyncio.sleep(3)
        raise tq.FailedCall("too late", cost=7)

    result = search(generate, budget=5, timeout=2, on_result=lambda state, trial: reported.append(trial))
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
    judged = Drafter(
        taking(1, lambda parent: random.random()), taking(9, scripted(0.5, 0.5, tq.Refused("no quota"))), "judge"
    )
    actions = {"failing": Drafter(taking(1, dead), live, "tests"), "judged": judged}
    with pytest.raises(tq.SearchError, match="no action is left"):
        search(actions, tq.BestOfN(), budget=50, concurrency=8, rescores=0)
