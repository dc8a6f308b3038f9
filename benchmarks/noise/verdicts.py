"""Usage: python -m benchmarks.noise.verdicts [SEEDS]

How often a search claims a gain where no answer is better, and how often its interval holds the truth. All simulated.
"""

import itertools
import logging
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import fmean

import treequest as tq
from benchmarks.noise.measure import holds, measure
from benchmarks.tables import print_heading, print_row


def serials():
    numbers = itertools.count(1)
    return lambda parent: next(numbers)


def resumed(seed, *runs):
    """Each run is a budget and an evaluator. Return whether the last returns anything but the start."""
    generate = serials()
    with tempfile.TemporaryDirectory() as folder:
        for budget, evaluate in runs:
            problem = tq.Problem(generate, evaluate, start=0, minimize=True)
            result = tq.search(problem, budget=budget, seed=seed, checkpoint=Path(folder, "run.db"))
    return result.best_state != 0


def slower_machine(seed):
    rng = Random(seed)
    return resumed(seed, (8, lambda _: rng.gauss(1, 0.03)), (16, lambda _: 1.5 * rng.gauss(1, 0.03)))


def another_evaluator(seed):
    rng = Random(seed)
    first = (8, lambda answer: rng.gauss(1 - 0.02 * answer, 0.03))  # by this one, later answers are better
    return resumed(seed, first, (8 if seed % 2 else 16, lambda _: rng.gauss(1, 0.1 if seed % 4 < 2 else 0.03)))


def short_of_money(seed):
    rng = Random(seed)

    def evaluate(answer):
        tq.current_call().charge(0.15)
        return rng.gauss(0, 1)

    problem = tq.Problem(serials(), evaluate, start=0, holdout=evaluate)
    return tq.search(problem, max_cost=2, seed=seed).best_state != 0


def coin(seed):
    rng = Random(seed)
    return tq.search(tq.Problem(serials(), lambda _: rng.random() < 0.5, start=0), budget=5, seed=seed).best_state != 0


def mostly_passes(seed):
    rng = Random(seed)
    problem = tq.Problem(serials(), lambda _: rng.random() < 0.8, start=0 if seed % 2 else None)
    return holds(tq.search(problem, budget=20, seed=seed).best_interval, 0.8)


FALSE_GAINS = {
    "timings with 3% noise, resumed from 8 calls to 16 on a machine that is 50% slower": slower_machine,
    "resumed with another noisy evaluator": another_evaluator,
    "a noisy evaluator and a holdout at 0.15 a time, under `max_cost=2`": short_of_money,
    "scores of 0 or 1 at random, 5 calls": coin,
}
INTERVALS = {
    "scores of 1 with a chance of 0.8, 20 calls": mostly_passes,
    "30 calls on a machine whose speed wanders": lambda seed: measure("warming", seed, budget=30).holds_score,
    "30 calls beside a job that comes and goes": lambda seed: measure("drift", seed, budget=30).holds_score,
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 400)
    for heading, cases in (("claims a gain", FALSE_GAINS), ("`best_interval` holds", INTERVALS)):
        print_heading(f"{len(seeds)} searches", heading)
        for label, case in cases.items():
            print_row(label, f"{fmean(map(case, seeds)):.1%}")
