"""The runner, in wall time: how busy it keeps its slots, how well its limits hold, and what a call costs it.

python -m benchmarks.runner [own_time] [slots] [limits] [problems] [checkpoint]
"""

import asyncio
import gc
import logging
import math
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import treequest as tq
from benchmarks.loops import step
from benchmarks.tables import duration, print_heading, print_row


def generate(parent):
    return tq.Result("an answer", random.random(), cost=0.01)


class Latency:
    """Simulated calls of 20 to 500 ms times `scale`, log-uniform, which note when they ran."""

    def __init__(self, scale=1):
        self._scale = scale
        self._random = random.Random(0)
        self.spans = []

    def _seconds(self):
        return self._scale * math.exp(self._random.uniform(math.log(0.02), math.log(0.5)))

    def plain(self, parent):
        start = time.perf_counter()
        time.sleep(self._seconds())
        self.spans.append((start, time.perf_counter()))
        return generate(parent)

    async def awaited(self, parent):
        start, seconds = time.perf_counter(), self._seconds()
        await asyncio.sleep(seconds)
        self.spans.append((start, start + seconds))  # a call that waits for a busy event loop is not at work
        return generate(parent)

    def busy(self, slots):
        """Over the whole run, and until its last call starts."""
        starts, ends = zip(*self.spans, strict=True)
        return [
            f"{sum(min(end, until) - start for start, end in self.spans) / (slots * (until - min(starts))):.1%}"
            for until in (max(ends), max(starts))
        ]


def wall_seconds(function, *arguments, **options):
    gc.collect()  # the last row's tree is not this row's cost
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def in_rounds(algo, call, budget, slots):
    state = algo.init_tree()
    with ThreadPoolExecutor(slots) as pool:
        for _ in range(budget // slots):
            state, trials = algo.ask_batch(state, slots, ["generate"])
            for trial, result in zip(trials, pool.map(call, [trial.parent_state for trial in trials]), strict=True):
                state = algo.tell(state, trial, result)


def own_time(folder, calls=20_000):
    """With `BestOfN` and calls that cost nothing; the best of three runs."""

    async def briefly(parent):
        await asyncio.sleep(random.uniform(0.02, 0.05))
        return generate(parent)

    def search(**options):
        tq.search(generate, tq.BestOfN(), budget=calls, **options)

    def many_slots(path):
        asyncio.run(tq.asearch(briefly, tq.BestOfN(), budget=calls, concurrency=1000, checkpoint=path))

    print_heading("run", "a call", "calls a second")
    for label, run in {
        "one at a time": lambda path: search(),
        "one at a time, with a checkpoint": lambda path: search(checkpoint=path),
        "8 threads": lambda path: search(concurrency=8),
        "1,000 async slots, with a checkpoint": many_slots,
    }.items():
        seconds = min(wall_seconds(run, folder / f"{label} {turn}.db") for turn in range(3)) / calls
        print_row(label, duration(seconds), f"{1 / seconds:,.0f}")


def slots(folder):
    print_heading("run", "calls", "wall time", "slots busy", "until the last call starts")
    for label, algo, limit in [
        ("`ABMCTSA`, 64 threads", tq.ABMCTSA(), {}),
        ("`AutoSearch`, 64 threads", tq.AutoSearch(), {}),
        ("the same under a distant `max_cost`", tq.AutoSearch(), {"max_cost": 1000}),
    ]:
        latency, options = Latency(), {"budget": 6400, "concurrency": 64, "checkpoint": folder / label, **limit}
        print_row(label, "6,400", duration(wall_seconds(tq.search, latency.plain, algo, **options)), *latency.busy(64))
    print_row("rounds of `ask_batch`, 64 threads", "1,280", *rounds())
    for algo, scale in [(tq.BestOfN(), 1), (tq.ABMCTSA(), 1), (tq.AutoSearch(), 1), (tq.AutoSearch(), 5)]:
        label, latency = f"`{type(algo).__name__}`, 1,000 async slots", Latency(scale)
        label += f", calls {scale} times as long" if scale > 1 else ""
        options = {"budget": 30_000, "concurrency": 1000, "checkpoint": folder / label}
        seconds = wall_seconds(asyncio.run, tq.asearch(latency.awaited, algo, **options))
        print_row(label, "30,000", duration(seconds), *latency.busy(1000))


def rounds():
    latency = Latency()
    return duration(wall_seconds(in_rounds, tq.ABMCTSA(), latency.plain, 1280, 64)), *latency.busy(64)


def limits(folder):
    async def billed(models, seed):
        rng = random.Random(seed)

        def model(draw):
            async def call(parent):
                cost, seconds = draw(rng)
                await asyncio.sleep(seconds)
                return tq.Result("x", rng.random(), cost)

            return call

        actions = {name: model(draw) for name, draw in models.items()}
        return (await tq.asearch(actions, tq.ABMCTSA(), max_cost=1, concurrency=64)).cost

    async def over_seeds(models):
        return await asyncio.gather(*(billed(models, seed) for seed in range(100)))

    def log_normal(rng):
        size = rng.lognormvariate(math.log(0.02), 1)
        return size, 10 * size

    print_heading("`max_cost=1`, 64 slots, 100 runs", "mean spent", "most")
    for label, models in {
        "0.002 in 20 ms beside 0.25 in 400 ms": {"cheap": lambda _: (0.002, 0.02), "expensive": lambda _: (0.25, 0.4)},
        "cost and time log-normal, σ = 1, mean 0.033": {"model": log_normal},
    }.items():
        spent = asyncio.run(over_seeds(models))
        print_row(label, f"{statistics.mean(spent):.2f}", f"{max(spent):.2f}")

    print_heading("a server that takes 8 calls of 100 ms at once; 64 slots", "answers", "share of its pace")
    for retry_after in (None, 1):
        at_once = 0

        async def narrow(parent, retry_after=retry_after):
            nonlocal at_once
            if at_once >= 8:
                raise tq.Unavailable(retry_after)
            at_once += 1
            await asyncio.sleep(0.1)
            at_once -= 1
            return generate(parent)

        start, result = time.perf_counter(), tq.search(narrow, budget=128, concurrency=64)
        label = f"with `Retry-After: {retry_after}`" if retry_after else "with no `Retry-After`"
        print_row(label, result.state.size, f"{128 / 8 * 0.1 / (time.perf_counter() - start):.0%}")


def problems(folder):
    print_heading("algorithm", "problems, 4 calls each", "a call", "open files", "a resume, for each problem")
    for algo in (tq.ABMCTSA(), tq.AutoSearch()):
        for count in (100, 1000, 10_000):
            name, files = type(algo).__name__, []
            posed = dict.fromkeys(map(str, range(count)), generate)
            options = {"budget_each": 4, "concurrency": 16, "checkpoint": folder / f"{name}-{count}.db"}

            def count_files(problem, state, trial, files=files):
                if problem == "50":
                    files.append(len(os.listdir("/proc/self/fd")))  # noqa: PTH208

            first = wall_seconds(tq.search_many, posed, algo, on_result=count_files, **options)
            again = wall_seconds(tq.search_many, posed, algo, **options)
            print_row(f"`{name}`", f"{count:,}", duration(first / count / 4), max(files), duration(again / count))


def optuna_call(folder, calls=200):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(storage=f"sqlite:///{folder / 'optuna.db'}", sampler=optuna.samplers.RandomSampler())

    def loop():
        for _ in range(calls):
            trial = study.ask()
            study.tell(trial, trial.suggest_float("x", 0, 1))

    return wall_seconds(loop) / calls


def our_call(path, algo, nodes, size, calls):
    """The time between results, in a run that resumes `nodes` nodes. No two answers have anything in common."""
    tq.save(step(algo, algo.init_tree(), nodes, ["generate"]), path)
    times, answers = [], [os.urandom(size // 2).hex() for _ in range(calls + 1)]
    options = {"checkpoint": path, "on_result": lambda *_: times.append(time.perf_counter())}
    tq.search(lambda parent: (answers.pop(), random.random()), algo, budget=nodes + calls + 1, **options)
    return (times[-1] - times[0]) / calls


def checkpoint(folder):
    theirs = optuna_call(folder)
    print(f"\nOptuna's ask and tell on SQLite, with its random sampler and default syncing: {duration(theirs)} a call.")
    print_heading("algorithm", "nodes before", "answer", "a call", "Optuna's over ours", "`tq.load` afterwards")
    cases = [(tq.BestFirstSearchAlgo(), 1000, 100), (tq.BestFirstSearchAlgo(), 100_000, 100)]
    cases += [(tq.AutoSearch(), 1000, 100), (tq.AutoSearch(), 100_000, 100), (tq.AutoSearch(), 1000, 100_000)]
    for number, (algo, nodes, size) in enumerate(cases):
        path = folder / f"{number}.db"
        ours = our_call(path, algo, nodes, size, 1000)
        times = duration(ours), f"{theirs / ours:.0f}×", duration(wall_seconds(tq.load, path))
        print_row(f"`{type(algo).__name__}`", f"{nodes:,}", f"{size:,} bytes", *times)


if __name__ == "__main__":
    logging.getLogger("treequest").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (own_time, slots, limits, problems, checkpoint)}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            gc.collect()
            parts[part](Path(temporary))
