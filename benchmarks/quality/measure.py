"""Curves of quality against calls, and the savings between them."""

from collections import deque
from random import Random

import numpy as np

import treequest as tq
from benchmarks.quality.shared_worlds import World

CALLS = 128
RESAMPLES = 1000


def run(algo, world: World, problems: int, in_flight: int = 1, priced: bool = False, calls: int = CALLS) -> np.ndarray:
    """After each call of each problem, the true quality of the best-scored answer and the cost so far.

    The shape is (problems, 2, calls). A free slot is refilled at once, and calls end in the order that they began.
    With `priced`, the world's one action is offered under two names, one at a tenth of the other's price.
    """
    found = np.empty((problems, 2, calls))
    for number in range(problems):
        generators = world(Random(number))
        prices = dict.fromkeys(generators, 1.0)
        if priced:
            (generate,) = generators.values()
            generators = {"a": generate, "b": generate}
            prices = {"a": 1.0, "b": 0.1} if number % 2 else {"a": 0.1, "b": 1.0}
        state, running, spent = algo.init_tree(seed=number), deque(), 0.0
        for call in range(calls):
            while len(running) < min(in_flight, calls - call):
                state, trial = algo.ask(state, generators)
                running.append(trial)
            trial = running.popleft()
            answer, score = generators[trial.action](trial.parent_state)
            state = algo.tell(state, trial, tq.Result(answer, score, prices[trial.action] if priced else 0.0))
            spent += prices[trial.action]
            found[number, :, call] = state.tree.best().state.quality, spent
    return found


def saving(ours: np.ndarray, theirs: np.ndarray, budget: int) -> float:
    """What they spend in `budget` calls, over what we spend to reach their quality. Each is a mean (quality, cost).

    If we do not reach it in as many calls, it is what they spend to reach our quality, over what we spend.
    """
    (our_quality, our_cost), (their_quality, their_cost) = ours[:, :budget], theirs[:, :budget]
    reached = our_quality >= their_quality[-1] - 1e-12
    if reached.any():
        return float(their_cost[-1] / our_cost[reached.argmax()])
    return float(their_cost[(their_quality >= our_quality[-1]).argmax()] / our_cost[-1])


def savings(ours: np.ndarray, rivals: list[np.ndarray], budget: int, seed: int = 0) -> np.ndarray:
    """The saving over the rival that ends highest; then the same on each of many resamples of the problems."""
    problems = len(ours)
    counts = np.random.default_rng(seed).multinomial(problems, np.full(problems, 1 / problems), RESAMPLES)
    weights = np.vstack([np.ones(problems), counts]) / problems
    best = max(rivals, key=lambda runs: runs[:, 0, budget - 1].mean())
    means = (np.tensordot(weights, runs, 1) for runs in (ours, best))
    return np.array([saving(*pair, budget) for pair in zip(*means, strict=True)])


def geometric_mean(by_world: list[np.ndarray]) -> np.ndarray:
    return np.exp(np.log(by_world).mean(axis=0))


def with_interval(samples: np.ndarray) -> str:
    """A result of `savings`, with its 95% bootstrap interval."""
    low, high = np.quantile(samples[1:], [0.025, 0.975])
    return f"{samples[0]:.2f} ({low:.2f}–{high:.2f})"
