"""Usage: python -m benchmarks.noise [WORLD ...] [--problems N] [--repeats 1 2 ...] [--overhead]

Each row is one world: `tq.search` with its defaults and 100 calls, beside the same search on the mean of a fixed
number of repeats. Gains are true ones. With --problems 4 it takes under a minute.
"""

import argparse
import itertools
import time
from random import Random
from statistics import fmean

import treequest as tq
from benchmarks.noise.measure import WORLDS, mean_and_error, measure
from benchmarks.tables import print_heading, print_row

CALLS_IN_BLOCK = 1000


def share(gains, best):
    """With the standard error of the paired differences."""
    if fmean(best) <= 0:
        return ""
    difference, error = mean_and_error((own - other) / fmean(best) for own, other in zip(gains, best, strict=True))
    return f"{100 + 100 * difference:.1f} ± {100 * error:.1f}%"


def compare(names, problems, repeats):
    columns = ["world", "evaluations a call", "gain", *(f"mean of {count}" for count in repeats), "share of the best"]
    columns += ["start returned", "bias of best_score", "best_interval holds", "gain_interval holds"]
    print_heading(*columns)
    seeds = range(problems)
    for name in names:
        ours = [measure(name, seed) for seed in seeds]
        gain, error = mean_and_error(one.gain for one in ours)
        fixed = [[measure(name, seed, count).gain for seed in seeds] for count in repeats]
        print_row(
            name,
            f"{fmean(one.evaluations for one in ours):.2f}",
            f"{gain:.3g} ± {error:.1g}",
            *(f"{one:.3g}" for one in map(fmean, fixed)),
            share([one.gain for one in ours], max(fixed, key=fmean, default=[0])),
            f"{fmean(one.returned_start for one in ours):.1%}",
            "{:.1g} ± {:.1g}".format(*mean_and_error(one.score_error for one in ours)),
            f"{fmean(one.holds_score for one in ours):.0%}",
            f"{fmean(one.holds_gain for one in ours):.0%}",
        )


def overhead(calls=10 * CALLS_IN_BLOCK):
    """Our own CPU time for a call with its looks, in each block of a long search."""
    measure("timing", 0)  # loads SciPy
    for rescores in (None, 0):
        world, marks = WORLDS["timing"](Random(0)), [time.process_time()]

        def mark(state, trial, marks=marks):
            if state.asked % CALLS_IN_BLOCK == 0:
                marks.append(time.process_time())

        problem = tq.Problem(world.generate, world.evaluate, start=world.start)
        tq.search(problem, budget=calls, rescores=rescores, seed=0, on_result=mark, progress=False)
        blocks = [f"{(later - earlier) / CALLS_IN_BLOCK * 1e3:.2f}" for earlier, later in itertools.pairwise(marks)]
        print(f"rescores={rescores}, ms a call in each {CALLS_IN_BLOCK}:", *blocks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--problems", type=int, default=200)
    parser.add_argument("--repeats", type=int, nargs="*", default=[1, 2, 3, 4, 6, 8, 12])
    parser.add_argument("--overhead", action="store_true")
    arguments = parser.parse_args()
    if arguments.overhead:
        overhead()
    else:
        compare(arguments.worlds, arguments.problems, arguments.repeats)
