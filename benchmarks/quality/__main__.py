"""Measure how many calls AutoSearch saves over six baselines, on simulated and resampled worlds."""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
from tqdm import tqdm

import treequest as tq
from benchmarks.quality import shared_worlds, validation_worlds
from benchmarks.quality.baselines import AB_MCTS, BASELINES
from benchmarks.quality.measure import CALLS, geometric_mean, run, savings, with_interval

SETS = {"shared": shared_worlds.WORLDS, "validation": validation_worlds.WORLDS}
WORLDS = shared_worlds.WORLDS | validation_worlds.WORLDS
OURS = "AutoSearch"
SCENARIOS = {"plain": {}, "in-flight": {"in_flight": 8}, "priced": {"priced": True}}
# A column's title: its scenario, its rivals, the budget and the target.
COMPARISONS = {
    **{f"{name} at {CALLS}": ("plain", [name], CALLS, 3) for name in AB_MCTS},
    **{f"{name} at 32": ("plain", [name], 32, 1.75) for name in AB_MCTS},
    "best of six": ("plain", list(BASELINES), CALLS, 1),
    "A, 8 in flight": ("in-flight", ["A"], CALLS, 2.5),
    "A, in cost": ("priced", ["A"], CALLS, 4),
}
WORST_WORLD_TARGET = 0.8


def runs_of(job: tuple[str, str, str], problems: int, cache: Path | None) -> np.ndarray:
    world, scenario, policy = job
    stored = cache / f"{world}.{scenario}.{policy}.{problems}.npy" if cache and policy != OURS else None
    if stored and stored.exists():
        return np.load(stored)
    algo = tq.AutoSearch() if policy == OURS else BASELINES[policy]
    runs = run(algo, WORLDS[world], problems, **SCENARIOS[scenario])
    if stored:
        stored.parent.mkdir(parents=True, exist_ok=True)
        np.save(stored, runs)
    return runs


def jobs_for(world: str) -> list[tuple[str, str, str]]:
    try:
        actions = len(WORLDS[world](Random(0)))
    except FileNotFoundError as error:
        print(f"Skipping {world}: it resamples {error.filename}, which is absent.")
        return []
    jobs = [(world, scenario, policy) for scenario, rivals, *_ in COMPARISONS.values() for policy in (OURS, *rivals)]
    return [job for job in dict.fromkeys(jobs) if job[1] != "priced" or actions == 1]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def print_savings(title: str, worlds: list[str], runs: dict) -> None:
    table = {
        column: {
            world: savings(runs[world, scenario, OURS], [runs[world, scenario, name] for name in rivals], budget, seed)
            for seed, world in enumerate(worlds)
            if (world, scenario, OURS) in runs
        }
        for column, (scenario, rivals, budget, _) in COMPARISONS.items()
    }
    print(f"\n## Savings on the {title} worlds, with 95% intervals\n")
    print_row("world", *table)
    print_row(*["---"] * (len(table) + 1))
    for world in worlds:
        print_row(world, *(with_interval(cells[world]) if world in cells else "" for cells in table.values()))
    means = {column: geometric_mean(list(cells.values())) for column, cells in table.items() if cells}
    print_row("**geometric mean**", *(with_interval(means[column]) if column in means else "" for column in table))
    targets = {column: target for column, (*_, target) in COMPARISONS.items() if column in means}
    print_row("target", *(f"{goal}: {'met' if means[name][0] >= goal else 'missed'}" for name, goal in targets.items()))
    worst, world, name = min((table[f"{n} at {CALLS}"][w][0], w, n) for n in AB_MCTS for w in worlds)
    print(
        f"\nThe least over AB-MCTS at {CALLS} calls: {worst:.2f}, on {world} over {name} (target {WORST_WORLD_TARGET})."
    )


def baselines_match_reference(runs: dict) -> bool:
    """Compare our baselines with the stored curves, which are means over 400 problems, at 32 and 128 calls."""
    reference = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))
    gaps = [
        (abs(ours.mean() - curve[calls - 1]) / (ours.std() * (1 / len(ours) + 1 / 400) ** 0.5 + 1e-3), name, world)
        for world, curves in reference.items()
        for name, curve in curves.items()
        if (world, "plain", name) in runs
        for calls in (32, CALLS)
        for ours in [runs[world, "plain", name][:, 0, calls - 1]]
    ]
    if not gaps:
        return True
    gap, name, world = max(gaps)
    print(
        f"\nThe baselines lie within {gap:.1f} standard errors of the stored curves (the furthest: {name} on {world})."
    )
    return gap < 4.5


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=[*SETS, *WORLDS], default=list(SETS), metavar="WORLD_OR_SET")
    parser.add_argument("--problems", type=int, default=400, help="for each world (default: 400)")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run at once")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' runs for the next time")
    parser.add_argument("--plot", type=Path, help="an image file for the curves; needs matplotlib")
    options = parser.parse_args(arguments)
    if options.problems < 20:
        parser.error("--problems must be at least 20, or the intervals mean nothing")
    if options.plot:
        from benchmarks.quality.plot import plot

    chosen = dict.fromkeys(world for name in options.worlds for world in SETS.get(name, [name]))
    jobs = [job for world in chosen for job in jobs_for(world)]
    with ProcessPoolExecutor(options.jobs) as pool:
        futures = [pool.submit(runs_of, job, options.problems, options.cache) for job in jobs]
        runs = {job: future.result() for job, future in zip(jobs, tqdm(futures, disable=None), strict=True)}

    curves = {}
    for title, members in SETS.items():
        if worlds := [world for world in members if (world, "plain", OURS) in runs]:
            print_savings(title, worlds, runs)
            curves[title] = {
                world: {name: runs[world, "plain", name][:, 0].mean(axis=0) for name in (OURS, *BASELINES)}
                for world in worlds
            }
    if options.plot and curves:
        plot(curves, options.plot)
    return 0 if baselines_match_reference(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
