"""Measure the calls and the dollars that AutoSearch saves on suites resampled from real models' runs."""

import argparse
import math
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

import numpy as np

import treequest as tq
from benchmarks.quality import recorded
from benchmarks.quality.baselines import AB_MCTS, BASELINES
from benchmarks.quality.curves import geometric_mean, mean_curve
from benchmarks.quality.measure import kept, run_suite
from benchmarks.tables import print_heading, print_row
from treequest.run.compare.curves import Curve, CurveEvent, saving

BUDGETS = (8, 32)  # the calls that a baseline may make on each problem
CHANGES = {"none": lambda suite, rng: suite, "prices": recorded.repriced, "models": recorded.with_fewer_models}


def as_curve(runs: list[np.ndarray], problems: int, budget: float = math.inf) -> Curve:
    def events(rows):
        return [CurveEvent(int(place), worth, cost) for place, calls, worth, cost in rows.tolist() if calls <= budget]

    return mean_curve([Curve.of_events(np.zeros(problems), events(rows)) for rows in runs])


def savings(name: str, draw: int, options: argparse.Namespace) -> dict:
    """On one suite, by what is spent, the budget and the baseline. `draw` fixes the change of prices or models."""
    make, worth = recorded.SUITES[name]

    def suite(repeat):
        rng = Random(draw)
        changed = CHANGES[options.change](make(rng), rng)
        rng.seed(f"{draw} {repeat}")
        return recorded.part(changed, options.part)

    def run(algo, repeat, **limits):
        return run_suite(algo, suite(repeat), worth, repeat, **limits)

    problems, repeats, found = len(suite(0)), range(options.repeats), {}
    theirs = {
        baseline: [
            kept(
                options.cache,
                f"{name}.{options.part}.{options.change}.{draw}.{baseline}.{repeat}",
                partial(run, BASELINES[baseline], repeat, budget_each=max(BUDGETS)),
            )
            for repeat in repeats
        ]
        for baseline in options.baselines
    }
    for budget in BUDGETS:
        curves = {baseline: as_curve(runs, problems, budget) for baseline, runs in theirs.items()}
        # One study serves for all the baselines: it gets the most that any spent, and is read up to each one's total.
        limits = {
            "calls": {"budget": math.ceil(problems * max(c.calls[-1] for c in curves.values())), "priced": False},
            "cost": {"max_cost": problems * max(curve.cost[-1] for curve in curves.values())},
        }
        for by in options.by:
            runs = [run(tq.AutoSearch(), repeat, in_flight=options.in_flight, **limits[by]) for repeat in repeats]
            ours = as_curve(runs, problems)
            found |= {(by, budget, rival): saving(ours, curve, by, at=math.inf) for rival, curve in curves.items()}
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=recorded.SUITES, default=list(recorded.SUITES))
    parser.add_argument("--part", choices=["held-out", "fitting", "all"], default="held-out", help="of the problems")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=[*AB_MCTS, "plain"])
    parser.add_argument("--by", nargs="+", choices=["cost", "calls"], default=["cost", "calls"])
    parser.add_argument("--change", choices=CHANGES, default="none", help="shuffle the prices, or drop half the models")
    parser.add_argument("--draws", type=int, default=1, help="of that change (default: 1)")
    parser.add_argument("--repeats", type=int, default=16, help="of each study (default: 16)")
    parser.add_argument("--in-flight", type=int, default=1, help="AutoSearch's calls at once (default: 1)")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' runs for the next time")
    options = parser.parse_args(arguments)
    if min(options.draws, options.repeats, options.in_flight) < 1:
        parser.error("--draws, --repeats and --in-flight must be at least 1")
    if not recorded.RUNS.is_dir():
        parser.error(f"the suites resample the runs in {recorded.RUNS}, which is absent")

    found = {name: [savings(name, draw, options) for draw in range(options.draws)] for name in options.suites}
    columns = list(product(BUDGETS, options.baselines))
    for by in options.by:
        print(f"\n## Savings in {by}, with 95% intervals\n")
        print_heading("suite", *(f"{baseline} at {budget}" for budget, baseline in columns))
        rows = {
            name: [geometric_mean([draw[by, *column] for draw in draws]) for column in columns]
            for name, draws in found.items()
        }
        rows["**geometric mean**"] = [geometric_mean(cells) for cells in zip(*rows.values(), strict=True)]
        for name, cells in rows.items():
            print_row(name, *(f"{cell:.2f}" for cell in cells))


if __name__ == "__main__":
    main()
