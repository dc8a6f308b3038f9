"""Usage: python -m benchmarks.examples [saving | intervals | replay MATRICES | speed] [--seeds N]

All but `replay` is simulated. A pass is the cost of evaluating one answer on every example.
"""

import argparse
import asyncio
import gzip
import json
import logging
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean, stdev

import numpy as np

import treequest as tq
from benchmarks.examples import validation_worlds
from benchmarks.examples.shared_worlds import EDIT_COST
from benchmarks.examples.worlds import PASSES, SHARED, TASKS
from benchmarks.tables import duration, print_heading, print_row

GEPA = json.loads(Path(__file__).with_name("gepa.json").read_text())
FIRST_SEED = 1000  # those below were used in tuning

logging.disable()


def search(task, seed, **limits):
    def generate(parent):
        tq.current_call().charge(EDIT_COST)
        return task.edit(parent, tq.current_call().parent.feedback or "")

    def evaluate(prompt, example):
        tq.current_call().charge(1)
        return task.evaluate(prompt, example)

    return tq.search(tq.Problem(generate, evaluate, start=task.start, examples=task.examples), seed=seed, **limits)


def true_gain(name, passes, seed):
    task = TASKS[name](seed)
    result = search(task, seed, max_cost=passes * len(task.examples))
    assert task.spent <= passes * len(task.examples)
    return task.truth(result.best_state) - task.truth(task.start), result.confirmed


def saving(seeds, run):
    print_heading("world", "passes", "true gain", "GEPA's", "saving", "confirmed")
    savings = defaultdict(list)
    for name in TASKS:
        for passes in (3, 6):
            gains, confirmed = zip(*run(partial(true_gain, name, passes), seeds), strict=True)
            ratio = np.interp(fmean(gains), GEPA[name], PASSES) / passes if GEPA[name][-1] > 0 else None
            savings["shared" if name in SHARED else "validation"] += [ratio] if ratio else []
            gain = f"{fmean(gains):.4f} ± {stdev(gains) / len(gains) ** 0.5:.4f}"
            theirs = GEPA[name][PASSES.index(passes)]
            print_row(name, passes, gain, theirs, f"{ratio:.1f}×" if ratio else "", f"{fmean(confirmed):.1%}")
    for group, ratios in savings.items():
        print(f"\n{group}: {geometric_mean(ratios):.2f}× by geometric mean, and {min(ratios):.2f}× at worst")


def coverage(world, size, seed):
    task = world(seed, size)
    result = search(task, seed, budget=10)
    (low, high), gain = result.leader_interval, task.truth(result.leader.state) - task.truth(task.start)
    return low <= gain <= high, result.best_interval[0] <= task.truth(result.best_state) <= result.best_interval[1]


def intervals(seeds, run):
    print_heading("scores", "examples", "holds the leader's gain", "holds the returned score")
    for name, world in {"0 or 1": validation_worlds.Specialists, "log-normal": validation_worlds.LongTail}.items():
        for size in (40, 150, 10_000):
            held = zip(*run(partial(coverage, world, size), seeds), strict=True)
            print_row(name, f"{size:,}", *(f"{fmean(one):.1%}" for one in held))


def replayed(scores, seed):
    """The gains on the third that is left out: returned, leading, and by evaluating all. Then our share of that."""
    order = np.random.default_rng(seed).permutation(scores.shape[1])
    seen, marks = order[: 2 * len(order) // 3], scores[:, order[2 * len(order) // 3 :]].mean(1)
    candidates, looks = iter(range(1, len(scores))), []

    def evaluate(candidate, example):
        looks.append(example)
        return scores[candidate, example]

    problem = tq.Problem(lambda _: next(candidates), evaluate, start=0, examples=seen.tolist())
    result = tq.search(problem, budget=len(scores) - 1, seed=seed)
    chosen = [result.best_state, result.leader.state, scores[:, seen].mean(1).argmax()]
    return *(marks[chosen] - marks[0]), len(looks) / scores[:, seen].size


def replay(seeds, run, path):
    groups = defaultdict(list)
    for line in gzip.decompress(path.read_bytes()).splitlines():
        scores = np.array(json.loads(line)["scores"], float)
        if len(scores) > 1 and scores.shape[1] >= 30:
            group = "200 or more" if scores.shape[1] >= 200 else "fewer"
            groups[group].append(np.mean(list(run(partial(replayed, scores), seeds)), 0))
    print_heading("examples", "runs", "of the gain", "the leader's", "of the evaluations")
    for group, runs in groups.items():
        ours, leader, theirs, share = np.mean(runs, 0)
        print_row(group, len(runs), f"{ours / theirs:.0%}", f"{leader / theirs:.0%}", f"{share:.0%}")


def speed():
    search(validation_worlds.RareLeaps(0), 0, budget=2)  # loads SciPy
    print_heading("examples", "answers", "evaluations", "own time for each, with a checkpoint")
    for size, answers in ((150, 50), (10_000, 50), (10_000, 500)):
        task, inside = validation_worlds.RareLeaps(0, size), []

        def timed(function, *arguments, inside=inside):
            started, value = time.perf_counter(), function(*arguments)
            inside.append(time.perf_counter() - started)
            return value

        edit, evaluate = partial(timed, partial(task.edit, feedback="")), partial(timed, task.evaluate)
        problem = tq.Problem(lambda parent, edit=edit: edit(parent), evaluate, start=task.start, examples=task.examples)
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            tq.search(problem, budget=answers, seed=0, checkpoint=Path(folder, "run.db"))
            own, looks = time.perf_counter() - started - sum(inside), len(inside) - answers
        print_row(f"{size:,}", answers, f"{looks:,}", duration(own / looks))
    task, calls = validation_worlds.RareLeaps(0, 1000), []

    async def slowly(function, *arguments):
        await asyncio.sleep(0.1)
        calls.append(time.perf_counter())
        return function(*arguments)

    edit, evaluate = partial(slowly, lambda parent: task.edit(parent, "")), partial(slowly, task.evaluate)
    tq.search(tq.Problem(edit, evaluate, start=task.start, examples=task.examples), budget=300, concurrency=64, seed=0)
    print(f"\n64 slots, calls of 100 ms: {len(calls) * 0.1 / 64 / (calls[-1] - calls[0] + 0.1):.1%} busy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", default="saving", choices=["saving", "intervals", "replay", "speed"])
    parser.add_argument("matrices", nargs="?", type=Path)
    parser.add_argument("--seeds", type=int, default=200)
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    with ProcessPoolExecutor() as pool:
        run = partial(pool.map, chunksize=5)
        if args.what == "speed":
            speed()
        elif args.what == "replay":
            replay(seeds, run, args.matrices)
        else:
            {"saving": saving, "intervals": intervals}[args.what](seeds, run)
