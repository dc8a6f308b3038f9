"""`max_cost` holds, against what a simulated provider bills. `search` here is on a virtual clock."""

import asyncio
import itertools
import math
import random
import statistics
from functools import partial

import pytest
from support import ALGORITHMS
from virtual_time import run, search, taking

import treequest as tq


class Provider:
    """Bills each call as it arrives, whether or not anybody waits for its answer."""

    def __init__(self):
        self.billed = 0.0
        self.at_once = self.most_at_once = 0

    def model(self, cost_and_seconds):
        async def generate(parent):
            cost, seconds = cost_and_seconds()
            self.billed += cost
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
            await asyncio.sleep(seconds)
            self.at_once -= 1
            return tq.Result("x", random.random(), cost)

        return generate


@pytest.mark.parametrize("algo", ALGORITHMS.values(), ids=ALGORITHMS)
def test_cheap_fast_calls_beside_expensive_slow_ones_pass_the_limit_by_at_most_one_call(algo):
    provider = Provider()
    models = {"cheap": provider.model(lambda: (0.002, 0.001)), "expensive": provider.model(lambda: (0.25, 0.04))}
    result = search(models, algo, max_cost=1, concurrency=64)
    assert result.stop_reason == "max_cost"
    assert result.cost == pytest.approx(provider.billed)
    assert 0.999 <= provider.billed <= 1.25


@pytest.mark.parametrize(("limit", "runs"), [(1, 100), (5, 20)])
def test_costs_and_times_that_vary_widely(limit, runs):
    def billed(seed):
        rng, provider = random.Random(seed), Provider()
        model = provider.model(lambda: [rng.lognormvariate(math.log(0.02), 1)] * 2)  # as many seconds as dollars
        return provider, tq.asearch(model, tq.BestOfN(), max_cost=limit, concurrency=64)

    async def main():
        providers, searches = zip(*map(billed, range(runs)), strict=True)
        await asyncio.gather(*searches)
        return [provider.billed for provider in providers]

    assert 1 <= statistics.mean(run(main())) / limit < 1.15


def test_far_from_the_limit_the_slots_are_full():
    provider = Provider()
    search(provider.model(lambda: (0.01, 0.05)), tq.BestOfN(), budget=130, max_cost=100, concurrency=64)
    assert provider.most_at_once == 64


@pytest.mark.parametrize("slow_first", [0, 1])
def test_calls_that_time_out_are_charged(slow_first):
    provider, is_slow = Provider(), itertools.chain([True] * slow_first, itertools.cycle([False] * 3 + [True] * 7))
    model = provider.model(lambda: (0.05, 1e3 if next(is_slow) else 0))
    result = search(model, tq.BestOfN(), max_cost=1, concurrency=8, timeout=0.1)
    assert result.failures >= 10
    assert result.cost == pytest.approx(provider.billed)
    assert provider.billed <= 1.051


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_call_that_times_out_is_priced_by_how_long_it_ran(concurrency):
    rng, bills, numbers = random.Random(0), [], itertools.count(1)

    async def generate(parent):  # a cent a second, until we hang up
        seconds = rng.uniform(0.5, 1.5) if next(numbers) % 4 else 1e3
        bills.append(0.01 * min(seconds, 10))
        return await asyncio.sleep(seconds, tq.Result("x", 0.5, bills[-1]))

    result = search(generate, tq.BestOfN(), max_cost=1, timeout=10, concurrency=concurrency)
    assert result.cost == pytest.approx(sum(bills))
    assert 1 <= result.cost <= 1.1


def test_slow_calls_are_reserved_what_their_time_has_cost_others():
    """Most calls are quick, so those still running say little of the price until they end."""

    def billed(seed):
        rng, provider = random.Random(seed), Provider()
        model = provider.model(lambda: [rng.lognormvariate(math.log(0.002), 1.5)] * 2)
        search(model, tq.BestOfN(), max_cost=1, concurrency=64)
        return provider.billed

    assert statistics.mean(map(billed, range(20))) < 1.1


def test_an_action_that_never_reports_stops_the_search():
    provider = Provider()
    models = {"cheap": provider.model(lambda: (0.002, 1)), "silent": provider.model(lambda: (0.25, 1e3))}
    with pytest.raises(tq.SearchError, match="cannot count the cost of 'silent'"):
        search(models, tq.BestOfN(), max_cost=1, timeout=5, concurrency=8)
    assert provider.billed < 1


def test_kills_during_the_first_call_do_not_run_up_a_bill(tmp_path):
    path, bills = tmp_path / "0.db", []

    def generate(parent):
        bills.append(0.5)
        tq.save(tq.load(path), tmp_path / f"{len(bills)}.db")  # what a kill would leave
        return tq.Result("x", 0.5, 0.5)

    with pytest.raises(tq.SearchError, match="cannot count the cost"):
        for _ in range(6):
            tq.search(generate, max_cost=1, budget=len(bills) + 1, checkpoint=path)
            path = tmp_path / f"{len(bills)}.db"
    assert sum(bills) == 1
    assert tq.search(lambda parent: tq.Result("x", 0.5, 0.5), budget=3, checkpoint=path).cost == 1.5


@pytest.mark.parametrize("error", [tq.Unavailable(), type("Busy", (Exception,), {"status_code": 429})()])
def test_an_evaluator_that_charges_and_is_then_turned_away_stops_at_the_limit(error):
    bills, numbers = [], itertools.count()

    def evaluate(answer):
        bills.append(0.1)
        tq.current_call().charge(0.1)
        if 2 < len(bills) <= 100:
            raise error
        return answer

    result = search(tq.Problem(taking(1, lambda parent: next(numbers)), taking(1, evaluate)), max_cost=1)
    assert result.cost == pytest.approx(sum(bills))
    assert result.cost <= 1.1 + 1e-9


def test_a_late_report_replaces_what_was_presumed():
    steps, costs = iter([(1, 10), (12, 1), (5, 10)]), []

    async def generate(parent):
        seconds, cost = next(steps)
        return await asyncio.sleep(seconds, tq.Result("x", 0.5, cost))

    assert search(generate, budget=3, timeout=10, on_result=lambda _, trial: costs.append(trial.cost)).cost == 21
    assert costs == [10, 10, 1, 10]


def test_a_call_is_charged_the_bound_that_it_gave_if_no_price_is_known():
    async def generate(parent):
        tq.current_call().expect(0.3)
        await asyncio.sleep(1e3)

    with pytest.raises(tq.SearchError, match="max_cost with no answer") as raised:
        search(generate, max_cost=1, timeout=2)
    assert (raised.value.result.calls, raised.value.result.cost) == (4, 1.2)


def test_tokens_that_a_failed_run_charged_do_not_count_against_a_limit_in_money(tmp_path):
    def generate(score, parent):
        tq.current_call().charge(900, "tokens")
        return tq.Result("x", int(score), cost=0.25)

    with pytest.raises(tq.SearchError) as raised:
        tq.search(partial(generate, math.nan), budget=1, max_cost=1, checkpoint=tmp_path / "run.db")
    assert raised.value.result.cost == 900
    assert tq.search(partial(generate, 1), max_cost=1, checkpoint=tmp_path / "run.db").cost == 1


@pytest.mark.parametrize(("returned", "cost"), [(None, 3), (1, 3), (5, 5)])
def test_a_trial_costs_the_larger_of_what_it_charged_and_what_it_returned(returned, cost):
    def generate(parent):
        for _ in range(3):
            tq.current_call().charge(1)
        return tq.Result("x", 0.5, returned)

    assert tq.search(generate, budget=2, max_cost=100).cost == 2 * cost
    assert tq.current_call() is None


def test_a_generator_that_prices_its_own_tokens_is_taken_at_its_word():
    def generate(parent):
        tq.current_call().charge(900, "tokens")
        return tq.Result("x", 0.5, cost=0.25)

    assert tq.search(generate, max_cost=1).calls == 4


@pytest.mark.parametrize(("stated", "budget", "cost"), [(None, 2, 1800), (0.25, 2, 0.25), (None, 1, 900)])
def test_tokens_of_a_call_that_fails_first_count_only_if_costs_are_in_tokens(stated, budget, cost):
    scores = iter([math.nan, 0.5])

    def generate(parent):
        tq.current_call().charge(900, "tokens")
        return tq.Result("x", int(next(scores)), stated)

    try:
        result = tq.search(generate, budget=budget)
    except tq.SearchError as error:
        result = error.result
    assert (result.failures, result.cost) == (1, cost)


def test_tokens_charged_beside_money_cannot_be_held_to_a_limit():
    def charging(unit, value):
        return lambda _: tq.current_call().charge(1, unit) or value

    with pytest.raises(tq.SearchError, match="Give prices to every Chat"):
        tq.search(tq.Problem(charging("money", 1), charging("tokens", 0.5)), max_cost=9)


def test_an_evaluators_spending_counts():
    def charging(cost, function):
        return lambda argument: tq.current_call().charge(cost) or function(argument)

    problem = tq.Problem(charging(0.01, lambda _: random.random()), charging(0.09, float))
    result = tq.search(problem, max_cost=1, concurrency=16, rescores=0)
    assert (result.calls, result.cost) == (10, pytest.approx(1))


def test_free_calls_with_no_other_limit_do_not_go_on_for_ever():
    with pytest.raises(tq.SearchError, match="give a budget too"):
        tq.search(lambda parent: tq.Result("x", 0.5, cost=0), tq.BestOfN(), max_cost=1)


def test_free_calls_go_on_beside_a_slow_one_that_costs_money():
    models = {
        "free": taking(1, lambda _: tq.Result("x", 0.1, 0)),
        "paid": taking(200, lambda _: tq.Result("x", 0.9, 1)),
    }
    result = search(models, tq.BestOfN(), max_cost=3, concurrency=4, seed=0)
    assert (result.stop_reason, result.cost) == ("max_cost", 3)
    assert result.calls > 100


def test_free_calls_do_not_go_on_for_ever_once_the_paid_action_is_dropped():
    paid_calls = itertools.count()

    def paid(parent):
        if next(paid_calls):
            raise tq.Refused("no quota")
        return tq.Result("paid", 0.9, 1)

    def on_result(state, trial):
        assert state.asked < 1000

    models = {"free": lambda parent: tq.Result("free", 0.1, 0), "paid": paid}
    with pytest.raises(tq.SearchError, match="give a budget"):
        tq.search(models, tq.BestOfN(), max_cost=3, on_result=on_result)


def test_a_long_search_resumes_under_max_cost_with_another_action(tmp_path):
    options = {"algo": tq.BestOfN(), "checkpoint": tmp_path / "run.db"}
    tq.search({"old": lambda parent: tq.Result("x", 0.5, 1)}, max_cost=100, **options)
    assert tq.search({"new": lambda parent: tq.Result("y", 0.5, 1)}, max_cost=105, **options).calls == 105


def test_an_evaluation_that_a_kill_cuts_off_is_charged(tmp_path):
    answers, path = itertools.count(), tmp_path / "run.db"

    def evaluate(answer):
        tq.current_call().charge(1)
        if answer == 3 and not (tmp_path / "killed.db").exists():
            tq.save(tq.load(path), tmp_path / "killed.db")
        return 0.5

    problem, options = tq.Problem(lambda parent: next(answers), evaluate), {"budget": 4, "rescores": 0}
    assert tq.search(problem, checkpoint=path, **options).cost == 4
    assert tq.search(problem, checkpoint=tmp_path / "killed.db", **options).cost == 5


def test_an_action_of_unknown_cost_is_not_preferred_as_free(tmp_path):
    rng = random.Random(0)

    def model(parent):
        tq.current_call().charge(0.01)
        return parent + rng.gauss(0, 1)

    def agent(parent):
        return parent + rng.gauss(0, 1)

    model.cost_unit, agent.cost_unit = "money", "unknown"
    problem, actions = tq.Problem({"agent": agent, "model": model}, float, start=0.0), []
    for seed in range(10):
        for budget in (10, 20):
            result = tq.search(problem, budget=budget, seed=seed, checkpoint=tmp_path / f"{seed}.db")
        used = [node.action for node in result.state.tree.get_nodes()[1:]]
        assert (len(used), result.cost) == (20, pytest.approx(0.01 * used.count("model")))
        actions += used
    assert 0.25 < actions.count("model") / len(actions) < 0.75


@pytest.mark.parametrize(("target", "expected"), [(1, "target"), (2, "max_cost")])
def test_a_solved_problem_stays_solved_in_a_study_that_is_resumed_with_no_money_left(tmp_path, target, expected):
    def problem(score):
        return tq.Problem(lambda parent: tq.current_call().charge(1) or score, float)

    problems, options = {"easy": problem(1), "hard": problem(0)}, {"max_cost": 4, "checkpoint": tmp_path / "run.db"}
    assert tq.search_many(problems, target=1, **options)["easy"].stop_reason == "target"
    study = tq.search_many(problems, target=target, **options)
    assert (study["easy"].stop_reason, study.stop_reason, study.cost) == (expected, "max_cost", 4)
