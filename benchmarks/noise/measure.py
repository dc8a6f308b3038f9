"""One search on a noisy world, judged by the truth, and summaries of many."""

import math
import time
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

import treequest as tq
from benchmarks.noise import shared_worlds, validation_worlds

WORLDS = shared_worlds.WORLDS | validation_worlds.WORLDS


class Measurement(NamedTuple):
    gain: float  # true; over nothing where there is no start
    evaluations: float  # a call
    returned_start: bool
    score_error: float  # claimed less true, higher being better
    holds_score: bool
    holds_gain: bool
    seconds: float  # of CPU, a call


class Streams:
    """A `Random` whose noise is drawn apart from its edits, so that all methods get the same edits for a seed."""

    def __init__(self, seed):
        self.edits, self.noise = Random(seed), Random(f"noise {seed}")
        self.current = self.edits

    def __getattr__(self, name):
        return getattr(self.current, name)


def mean_of(evaluate, repeats):
    """The baseline's evaluator. It is rejected only if every repeat is."""

    def repeated(draft):
        verdicts = [evaluate(draft) for _ in range(repeats)]
        scores = [verdict for verdict in verdicts if not isinstance(verdict, tq.Rejected)]
        return fmean(scores) if scores else verdicts[0]

    return repeated


def holds(interval, truth):
    return interval is not None and interval[0] - 1e-12 <= truth <= interval[1] + 1e-12


def measure(name, seed, repeats=None, budget=100, algo=None, **options):
    """With second looks, or else with a fixed number of `repeats` and none."""
    rng = Streams(seed)
    world = WORLDS[name](rng)
    minimize, evaluations = getattr(world, "minimize", False), []

    def evaluate(draft):
        evaluations.append(draft)
        rng.current = rng.noise
        verdict = world.evaluate(draft)
        rng.current = rng.edits
        return verdict

    if repeats:
        options["rescores"] = 0
    evaluator = mean_of(evaluate, repeats) if repeats else evaluate
    problem = tq.Problem(world.generate, evaluator, start=world.start, minimize=minimize)
    began = time.process_time()
    result = tq.search(problem, algo, budget=budget, seed=seed, progress=False, **options)
    seconds = time.process_time() - began
    sign, truth = -1 if minimize else 1, result.best_state.truth
    gain = sign * (truth - (world.start.truth if world.start else 0))
    # Times span orders of magnitude, so they are compared as ratios.
    is_ratio = name == "nanoseconds"
    return Measurement(
        gain=math.log(world.start.truth / truth) if is_ratio else gain,
        evaluations=len(evaluations) / result.calls,
        returned_start=result.best_state == world.start,
        score_error=sign * (result.best_score - truth) / (truth if is_ratio else 1),
        holds_score=holds(result.best_interval, truth),
        holds_gain=world.start is None or holds(result.gain_interval, gain),
        seconds=seconds / result.calls,
    )


def mean_and_error(values):
    values = list(values)
    return fmean(values), stdev(values) / math.sqrt(len(values))
