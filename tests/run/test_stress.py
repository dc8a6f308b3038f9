"""Seeded mixes of actions, limits, failures and interruptions, and the promises that must hold in every one of them.

Async mixes run on a virtual clock, which also fails a search that stalls. Plain ones run on threads and executors.
"""

import asyncio
import itertools
import math
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
import virtual_time
from support import ALGORITHMS

import treequest as tq

SCENARIOS = int(os.environ.get("TREEQUEST_SCENARIOS", "150"))
TIMEOUT = 0.02
EVALUATION_PRICE = 0.01
FAULTS = {
    "sound": {},
    "flaky": {"raises": 0.3},
    "paid failures": {"pays and fails": 0.3},
    "busy": {"unavailable": 0.4},
    "slow": {"late": 0.2},
    "everything": {"raises": 0.1, "pays and fails": 0.1, "unavailable": 0.1, "pays and is unavailable": 0.1},
    "dead": {"raises": 1},
    "down": {"unavailable": 1},
    "refused": {"refused": 1},
}


class World:
    """A provider that notes what it bills and answers, and the search that a seed poses to it."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.bills, self.answers, self.accepted, self.numbers = [], [], [], itertools.count()
        self.is_async, self.has_evaluator = rng.random() < 0.85, rng.random() < 0.6
        self.noise, self.evaluation_price = rng.choice([0, 0.05]), rng.choice([0, EVALUATION_PRICE])
        self.prices = {name: rng.choice([0.02, 0.05, 0.2]) for name in "abc"[: rng.randint(1, 3)]}
        self.faults = {name: rng.choice(["sound", "sound", *FAULTS]) for name in self.prices}
        if not self.is_async:  # these would wait on a real clock
            self.faults = {
                name: "sound" if fault in ("busy", "everything") else fault for name, fault in self.faults.items()
            }
        self.faults["evaluate"] = rng.choice(
            ["sound"] * 4 + ["flaky", "slow", "refused"] + ["busy", "everything"] * self.is_async
        )
        self.extras = {"start": "start"} if self.has_evaluator and rng.random() < 0.5 else {}
        self.extras |= {"holdout": self.function(self.evaluate)} if rng.random() < 0.3 else {}
        self.names = [f"p{number}" for number in range(rng.choice([0, 0, 2, 4]))]
        self.algo = ALGORITHMS[rng.choice(sorted(ALGORITHMS))]
        self.executor = None if self.is_async else rng.choice([None, 2, 8])
        self.stop = rng.choice([None, None, None, "Ctrl-C", "two Ctrl-C", "on_result"])
        self.options = {"concurrency": rng.choice([1, 3, 8]), "patience": None if self.is_async else 0.05, "seed": seed}
        limits = {"budget": rng.randint(6, 24), "budget_each": rng.randint(2, 8), "max_cost": rng.uniform(0.5, 1.5)}
        self.options |= dict(rng.sample(sorted(limits.items()), rng.randint(1, 2)))
        for option, value in {"target": 0.8, "max_seconds": 0.1, "eval_concurrency": 1, "max_depth": 2}.items():
            self.options |= {option: value} if rng.random() < 0.2 else {}
        self.options |= {"timeout": TIMEOUT} if "slow" in self.faults.values() else {}

    def function(self, steps):
        """`steps` yields how long it takes, and then what it gives."""

        def plain(argument):
            running = steps(argument)
            time.sleep(next(running))
            return next(running)

        async def asynchronous(argument):
            running = steps(argument)
            await asyncio.sleep(next(running))
            return next(running)

        return asynchronous if self.is_async else plain

    def serve(self, name, price):
        fault = next((kind for kind, rate in FAULTS[self.faults[name]].items() if self.rng.random() < rate), None)
        if fault in ("unavailable", "refused"):
            raise tq.Unavailable() if fault == "unavailable" else tq.Refused("no such key")
        self.accepted.append(name)
        if fault == "raises":
            raise RuntimeError("a bug")
        self.bills.append(price)
        tq.current_call().charge(price)
        if fault in ("pays and fails", "pays and is unavailable"):
            raise tq.FailedCall("no answer") if fault == "pays and fails" else tq.Unavailable()
        return 2 * TIMEOUT if fault == "late" else price / 100 * self.rng.random()

    def generate(self, name):
        def steps(parent):
            yield self.serve(name, self.prices[name])
            self.answers.append(answer := f"answer {next(self.numbers)}")
            yield answer if self.has_evaluator else (answer, self.score(answer))

        return self.function(steps)

    def evaluate(self, answer):
        yield self.serve("evaluate", self.evaluation_price)
        yield tq.Rejected("it crashes") if answer.endswith("7") else self.score(answer)

    def score(self, answer):
        return random.Random(answer).uniform(0.1, 0.9) + self.rng.uniform(-self.noise, self.noise)

    def run(self, checkpoint, stop):
        """The result, and what was raised."""
        finished = itertools.count(1)

        def on_result(*_):
            if stop and next(finished) == 3:
                if stop == "on_result":
                    raise InterruptedError
                for _ in range(1 if stop == "Ctrl-C" else 2):
                    signal.raise_signal(signal.SIGINT)

        evaluate = self.function(self.evaluate) if self.has_evaluator else None
        problem = tq.Problem({name: self.generate(name) for name in self.prices}, evaluate, **self.extras)
        on = virtual_time if self.is_async else tq
        search, posed = (on.search_many, dict.fromkeys(self.names, problem)) if self.names else (on.search, problem)
        with ThreadPoolExecutor(self.executor) if self.executor else nullcontext() as executor:
            try:
                options = {"checkpoint": checkpoint, "executor": executor, "on_result": on_result, **self.options}
                return search(posed, self.algo, **options), None
            except (KeyboardInterrupt, InterruptedError, tq.SearchError) as error:
                return error.result, error


@pytest.fixture(autouse=True)
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def check_stored_equals_scored(world, result):
    assert not result.state.trial_store.running_trials
    for node in result.state.tree.get_nodes()[1:]:
        scores = [score for score in node.evaluations if score > -math.inf]
        assert scores == pytest.approx([random.Random(node.state).uniform(0.1, 0.9)] * len(scores), abs=world.noise)


def check_the_file(result, path, name):
    stored = tq.load(path, problem=name)
    assert list(stored.entries()) == list(result.state.entries())
    assert (stored.asked, stored.cost) == (result.calls, pytest.approx(result.cost))


def check_spending(world, whole, results):
    options, trials = world.options, [t for one in results for t in one.state.trial_store.finished_trials.values()]
    calls = len([name for name in world.accepted if name != "evaluate"])
    assert calls <= whole.calls == len(trials) <= options.get("budget", math.inf)
    assert all(one.calls <= options.get("budget_each", math.inf) for one in results)
    if "timeout" in options or "max_seconds" in options or world.stop == "two Ctrl-C":
        # Some calls never reported. Until an action has, two such may go uncounted.
        assert sum(world.bills) <= options.get("max_cost", math.inf) + 4 * sum(world.prices.values())
        return
    assert calls == whole.calls
    assert whole.cost == pytest.approx(sum(world.bills))
    assert whole.cost <= options.get("max_cost", math.inf) + max(world.prices.values()) + 3 * EVALUATION_PRICE
    assert set(world.answers) == {record.payload for one in results for record in one.state.finished()} - {None}


def check_the_reason(world, whole, results, error):
    options = world.options
    if error is not None:
        assert whole.stop_reason == ("interrupted" if isinstance(error, KeyboardInterrupt) else "error")
        is_sound = set(world.faults.values()) == {"sound"} and "max_seconds" not in options
        assert not (is_sound and isinstance(error, tq.SearchError))
        return
    reasons = {one.stop_reason for one in results}
    assert whole.stop_reason in reasons or "error" in reasons
    for one in results:
        assert (one.stop_reason == "error") == (one.error is not None)
        if one.stop_reason == "budget":
            assert whole.calls == options.get("budget") or one.calls == options.get("budget_each")
        elif one.stop_reason == "max_cost":
            is_held_back = "start" in world.extras and (world.evaluation_price or "holdout" in world.extras)
            assert is_held_back or whole.cost >= options["max_cost"] / 2 - 1e-6
        elif one.stop_reason == "target":
            assert max(one.best_score, one.leader.score) >= options["target"] - 2 * world.noise
        else:
            assert one.stop_reason == "error" or "max_seconds" in options


@pytest.mark.parametrize("seed", range(SCENARIOS))
def test_a_mix(seed, tmp_path):
    world, path = World(seed), tmp_path / "run.db"
    for stop in dict.fromkeys([world.stop, None]):
        whole, error = world.run(path, stop)
        results = dict(whole) if world.names else {None: whole}
        for name, result in results.items():
            check_the_file(result, path, name)
            check_stored_equals_scored(world, result)
        check_spending(world, whole, results.values())
        check_the_reason(world, whole, results.values(), error)
