"""Running a policy on a world or on a recorded suite, and keeping and printing what it did."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

import treequest as tq
from benchmarks.quality.recorded import Suite
from benchmarks.quality.shared_worlds import World

CALLS = 128
LATENCY = 0.01  # seconds: long enough for the runner to fill every slot


def run_world(algo, world: World, problems: int, in_flight: int = 1, calls: int = CALLS) -> np.ndarray:
    """A row for each problem, of the true quality of the best-scored answer after each call.

    A free slot is refilled at once, and calls end in the order that they began.
    """
    quality = np.empty((problems, calls))
    for number in range(problems):
        generators, state, running = world(Random(number)), algo.init_tree(seed=number), deque()
        for call in range(calls):
            while len(running) < min(in_flight, calls - call):
                state, trial = algo.ask(state, generators)
                running.append(trial)
            trial = running.popleft()
            state = algo.tell(state, trial, generators[trial.action](trial.parent_state))
            quality[number, call] = state.tree.best().state.quality
    return quality


def run_suite(algo, suite: Suite, worth: Callable, seed: int, *, priced=True, in_flight=1, **limits) -> np.ndarray:
    """A row for each call of one `search_many`: the problem's place, its calls so far, its worth, and the dollars."""
    places, rows = {name: place for place, name in enumerate(suite)}, []

    def generate(model, parent):
        answer, score, dollars = model(parent)
        if in_flight > 1:
            time.sleep(LATENCY)
        return tq.Result(answer, score, dollars * priced)

    def note(name, state, trial):
        rows.append((places[name], state.size, worth(state.best_score), trial.cost))

    problems = {name: {key: partial(generate, model) for key, model in suite[name].items()} for name in suite}
    tq.search_many(problems, algo, target=1, seed=seed, concurrency=in_flight, on_result=note, progress=False, **limits)
    return np.array(rows)


def kept(folder: Path | None, name: str, measure: Callable[[], np.ndarray]) -> np.ndarray:
    """What `measure` returns, or what it returned the last time if `folder` has that."""
    if folder is None:
        return measure()
    path = folder / f"{name}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, measure())
    return np.load(path)
