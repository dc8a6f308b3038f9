"""Running a policy on a world or on a recorded suite, and keeping and printing what it did."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

import treequest as tq
from benchmarks.quality.recorded import Suite
from benchmarks.quality.shared_worlds import World
from treequest.algos.auto_search.priors import Priors

CALLS = 128
PATIENCE = 0.03  # seconds that a call waits for the runner to fill every slot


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
    """A row for each call of one `search_many`: the problem's place, its calls so far, its worth, and the dollars.

    The oldest call ends when every slot is full.
    """
    places, rows, waiting = {name: place for place, name in enumerate(suite)}, [], deque()

    async def generate(model, parent):
        answer, score, dollars = model(parent)
        waiting.append(turn := asyncio.Event())
        if len(waiting) == in_flight:
            waiting[0].set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                await turn.wait()
        waiting.remove(turn)
        return tq.Result(answer, score, dollars * priced)

    def note(name, state, trial):
        rows.append((places[name], state.size, worth(state.best_score), trial.cost))

    problems = {name: {key: partial(generate, model) for key, model in suite[name].items()} for name in suite}
    tq.search_many(problems, algo, target=1, seed=seed, concurrency=in_flight, on_result=note, progress=False, **limits)
    return np.array(rows)


def auto_search(path: Path | None) -> tq.AutoSearch:
    """With the priors in a file that the fit wrote, or with the package's own."""
    return type("Refitted", (tq.AutoSearch,), {"priors": Priors.load(path)})() if path else tq.AutoSearch()


def kept(folder: Path | None, name: str, measure: Callable[[], np.ndarray]) -> np.ndarray:
    """What `measure` returns, or what it returned the last time if `folder` has that."""
    if folder is None:
        return measure()
    path = folder / f"{name}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, measure())
    return np.load(path)
