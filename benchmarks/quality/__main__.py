"""Measure the calls and the dollars that AutoSearch saves on suites resampled from real models' runs."""

import argparse
import math
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.quality import recorded
from benchmarks.quality.baselines import AB_MCTS, BASELINES, EqualMoney
from benchmarks.quality.curves import geometric_mean, mean_curve
from benchmarks.quality.measure import auto_search, kept, run_suite
from benchmarks.tables import print_heading, print_row
from treequest.comparison import Measurement
from treequest.comparison.curves import Curve, CurveEvent, saving

BUDGETS = (8, 32)  # the calls that a baseline may make on each problem
COLUMNS = ("AutoSearch", "equal money", "their ratio")
CHANGES = {"none": lambda suite, rng: suite, "prices": recorded.repriced, "models": recorded.with_fewer_models}


def as_curve(runs: list[np.ndarray], problems: int, budget: float = math.inf) -> Curve:
    def events(rows):
        return [CurveEvent(int(place), worth, cost) for place, calls, worth, cost in rows.tolist() if calls <= budget]

    return mean_curve([Curve.of_events(np.zeros(problems), events(rows)) for rows in runs])


def savings(name: str, draw: int, options: argparse.Namespace) -> dict:
    """On one suite, by what is spent, the budget and the column. `draw` fixes the change of prices or models."""
    make, worth = recorded.SUITES[name]
    (source,) = (source for source, suites in recorded.SOURCES.items() if name in suites)
    ours = auto_search(recorded.left_out_priors(source) if options.left_out else options.priors)

    def suite(repeat):
        rng = Random(draw)
        changed = CHANGES[options.change](make(rng), rng)
        rng.seed(f"{draw} {repeat}")
        return recorded.part(changed, options.part)

    def runs(algo, key=None, **limits):
        def run(repeat):
            return run_suite(algo, suite(repeat), worth, repeat, **limits)

        stem = f"{name}.{options.part}.{options.change}.{draw}.{key}"
        repeats = range(options.repeats * (1 if name == "contests" else 3))
        return [kept(key and options.cache, f"{stem}.{repeat}", partial(run, repeat)) for repeat in repeats]

    problems, found = len(suite(0)), {}
    theirs = {baseline: runs(BASELINES[baseline], baseline, budget_each=max(BUDGETS)) for baseline in options.baselines}
    for budget, by in product(BUDGETS, options.by):
        curves = [as_curve(each, problems, budget) for each in theirs.values()]
        # One study serves for all the baselines: it gets the most that any spent, and is read up to each one's total.
        total = problems * max(getattr(curve, by)[-1] for curve in curves)
        limit = {"max_cost": total} if by == "cost" else {"budget": math.ceil(total), "priced": False}
        limit["in_flight"] = options.in_flight
        studies = runs(ours, **limit), runs(EqualMoney(), f"equal.{by}.{total:.4g}.{options.in_flight}", **limit)
        auto, equal = (
            min((saving(study, curve, by, at=math.inf) for curve in curves), key=lambda each: each.value)
            for study in (as_curve(each, problems) for each in studies)
        )
        ratio = Measurement(auto.samples / equal.samples, problems, least=0.0)
        found |= {(by, budget, column): value for column, value in zip(COLUMNS, (auto, equal, ratio), strict=True)}
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=recorded.SUITES, default=list(recorded.SUITES))
    parser.add_argument("--part", choices=["held-out", "fitting", "all"], default="held-out", help="of the problems")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=AB_MCTS, help="the best of them counts")
    parser.add_argument("--by", nargs="+", choices=["cost", "calls"], default=["cost", "calls"])
    parser.add_argument("--change", choices=CHANGES, default="none", help="shuffle the prices, or drop half the models")
    parser.add_argument("--draws", type=int, default=1, help="of that change (default: 1)")
    parser.add_argument("--repeats", type=int, default=4, help="of contests, and thrice that of the rest (default: 4)")
    parser.add_argument("--in-flight", type=int, default=1, help="a study's calls at once (default: 1)")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' runs for the next time")
    priors = parser.add_mutually_exclusive_group()
    priors.add_argument(
        "--left-out", action="store_true", help="on each suite, use the priors that were fitted without it"
    )
    priors.add_argument("--priors", type=Path, help="a file that the fit wrote, in place of the package's own")
    options = parser.parse_args(arguments)
    if min(options.draws, options.repeats, options.in_flight) < 1:
        parser.error("--draws, --repeats and --in-flight must be at least 1")
    if not recorded.RUNS.is_dir():
        parser.error(f"the suites resample the runs in {recorded.RUNS}, which is absent")

    found = {name: [savings(name, draw, options) for draw in range(options.draws)] for name in options.suites}
    columns = list(product(BUDGETS, COLUMNS))
    for by in options.by:
        print(f"\n## Savings in {by}, with 95% intervals\n")
        print_heading("suite", *(f"{column} at {budget}" for budget, column in columns))
        rows = {
            name: [geometric_mean([draw[by, *column] for draw in draws]) for column in columns]
            for name, draws in found.items()
        }
        rows["**geometric mean**"] = [geometric_mean(cells) for cells in zip(*rows.values(), strict=True)]
        for name, cells in rows.items():
            print_row(name, *(f"{cell:.2f}" for cell in cells))


if __name__ == "__main__":
    main()
