"""The runner, in wall time: how busy it keeps its slots, and what a checkpoint costs beside Optuna's.

python -m benchmarks.runner
"""

import asyncio
import math
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna

import treequest as tq
from benchmarks.loops import generate, step
from benchmarks.speed import duration


class Latency:
    """Simulated calls of 20 to 500 ms, log-uniform, which note when they ran."""

    def __init__(self):
        self._random = random.Random(0)
        self.spans = []

    def _seconds(self):
        return math.exp(self._random.uniform(math.log(0.02), math.log(0.5)))

    def plain(self, parent):
        start = time.perf_counter()
        time.sleep(self._seconds())
        self.spans.append((start, time.perf_counter()))
        return generate(parent)

    async def awaited(self, parent):
        start = time.perf_counter()
        await asyncio.sleep(self._seconds())
        self.spans.append((start, time.perf_counter()))
        return generate(parent)

    def busy(self, slots, until):
        start = min(start for start, _ in self.spans)
        return sum(min(end, until) - begin for begin, end in self.spans) / (slots * (until - start))


def wall_seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def in_rounds(algo, call, budget, pool, slots):
    state = algo.init_tree()
    for _ in range(budget // slots):
        state, trials = algo.ask_batch(state, slots, ["generate"])
        for trial, result in zip(trials, pool.map(call, [trial.parent_state for trial in trials]), strict=True):
            state = algo.tell(state, trial, result)


def slots_table(folder):
    print("| run | calls | wall time | slots busy | until the last call starts | in rounds | ratio |")
    print("| --- " * 7 + "|")

    def row(label, latency, slots, seconds, rounds=None):
        whole, filled = (latency.busy(slots, max(times)) for times in reversed(list(zip(*latency.spans, strict=True))))
        versus = f"{duration(rounds)} | {rounds / seconds:.1f}×" if rounds else " | "
        print(f"| {label} | {len(latency.spans):,} | {duration(seconds)} | {whole:.1%} | {filled:.1%} | {versus} |")

    for algo in (tq.ABMCTSA(), tq.ABMCTSM(), tq.AutoSearch()):
        name, latency = type(algo).__name__, Latency()
        with ThreadPoolExecutor(64) as pool:
            options = {"budget": 3840, "concurrency": 64, "executor": pool, "checkpoint": folder / name}
            seconds = wall_seconds(tq.search, latency.plain, algo, progress=False, **options)
            row(
                f"`{name}`, 64 threads",
                latency,
                64,
                seconds,
                wall_seconds(in_rounds, algo, Latency().plain, 3840, pool, 64),
            )
    latency = Latency()
    options = {"budget": 30_000, "concurrency": 1000, "checkpoint": folder / "async", "progress": False}
    seconds = wall_seconds(asyncio.run, tq.asearch(latency.awaited, tq.ABMCTSA(), **options))
    row("`ABMCTSA`, 1,000 async slots", latency, 1000, seconds)


def optuna_call(folder, calls=200):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(storage=f"sqlite:///{folder / 'optuna.db'}", sampler=optuna.samplers.RandomSampler())

    def loop():
        for _ in range(calls):
            trial = study.ask()
            study.tell(trial, trial.suggest_float("x", 0, 1))

    return wall_seconds(loop) / calls


def our_call(path, algo, nodes, answer, calls):
    """The time between results, in a run that resumes `nodes` nodes."""
    tq.save(step(algo, algo.init_tree(), nodes, ["generate"]), path)
    times = []
    options = {"checkpoint": path, "progress": False, "on_result": lambda *_: times.append(time.perf_counter())}
    tq.search(lambda parent: (answer, random.random()), algo, budget=nodes + calls + 1, **options)
    return (times[-1] - times[0]) / calls


def checkpoint_table(folder):
    theirs = optuna_call(folder)
    print(f"\nOptuna's ask and tell on SQLite, with its random sampler: {duration(theirs)} a call.\n")
    print(
        "| algorithm | nodes before | answer | a call | Optuna's over ours | `tq.load` afterwards |\n"
        + "| --- " * 6
        + "|"
    )
    cases = [(tq.BestFirstSearchAlgo(), nodes, 100) for nodes in (1000, 10_000, 100_000)]
    cases += [(tq.AutoSearch(), 1000, 100), (tq.AutoSearch(), 100_000, 100), (tq.AutoSearch(), 1000, 100_000)]
    for number, (algo, nodes, size) in enumerate(cases):
        path = folder / f"{number}.db"
        ours = our_call(path, algo, nodes, "x" * size, 1000)
        times = f"{duration(ours)} | {theirs / ours:.0f}× | {duration(wall_seconds(tq.load, path))}"
        print(f"| `{type(algo).__name__}` | {nodes:,} | {size:,} bytes | {times} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        slots_table(Path(temporary))
        checkpoint_table(Path(temporary))
