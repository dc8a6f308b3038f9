"""Measure the calls that AutoSearch saves on one problem at a time, in simulated and resampled worlds."""

import argparse
import json
from functools import partial
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.quality import shared_worlds, validation_worlds
from benchmarks.quality.baselines import AB_MCTS, BASELINES
from benchmarks.quality.curves import curve_of_rounds, geometric_mean
from benchmarks.quality.measure import CALLS, auto_search, kept, run_world
from benchmarks.tables import print_heading, print_row
from treequest.comparison.curves import saving

SETS = {"shared": shared_worlds.WORLDS, "validation": validation_worlds.WORLDS}
WORLDS = shared_worlds.WORLDS | validation_worlds.WORLDS
BUDGETS = (CALLS, 32)
REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text(encoding="utf-8"))
MOST_STANDARD_ERRORS = 4.5


def is_present(world: str) -> bool:
    try:
        WORLDS[world](Random(0))
    except FileNotFoundError as error:
        print(f"Skipping {world}: it resamples {error.filename}, which is absent.")
        return False
    return True


def check_baseline(world: str, baseline: str, quality) -> None:
    """Against its stored curve, which is a mean over 400 problems, if there is one."""
    for calls in BUDGETS if baseline in REFERENCE.get(world, ()) else ():
        ours, stored = quality[:, calls - 1], REFERENCE[world][baseline][calls - 1]
        if abs(ours.mean() - stored) > MOST_STANDARD_ERRORS * (ours.std() * (1 / len(ours) + 1 / 400) ** 0.5 + 1e-3):
            raise SystemExit(
                f"{baseline} has {ours.mean():.3f} on {world} after {calls} calls, and should have {stored}"
            )


def savings(world: str, options: argparse.Namespace) -> list:
    run = partial(run_world, world=WORLDS[world], problems=options.problems, in_flight=options.in_flight)
    ours, found = curve_of_rounds(run(auto_search(options.priors))), {}
    for baseline in options.baselines:
        name = f"{world}.{baseline}.{options.problems}.{options.in_flight}"
        if options.stored and baseline in REFERENCE.get(world, ()):
            quality = [REFERENCE[world][baseline]] * options.problems
        else:
            quality = kept(options.cache, name, partial(run, BASELINES[baseline]))
            if options.in_flight == 1:
                check_baseline(world, baseline, quality)
        theirs = curve_of_rounds(quality)
        found |= {(budget, baseline): saving(ours, theirs, at=budget) for budget in BUDGETS}
    return [found[column] for column in product(BUDGETS, options.baselines)]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.simulated", description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=[*SETS, *WORLDS], default=list(SETS), metavar="WORLD_OR_SET")
    parser.add_argument("--baselines", nargs="+", choices=BASELINES, default=[*AB_MCTS, "plain"])
    parser.add_argument("--problems", type=int, default=200, help="for each world (default: 200)")
    parser.add_argument("--in-flight", type=int, default=1, help="calls at once, for every policy (default: 1)")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the baselines' runs for the next time")
    parser.add_argument("--stored", action="store_true", help="take a baseline's stored mean curve, where it has one")
    parser.add_argument("--priors", type=Path, help="a file that the fit wrote, in place of the package's own")
    options = parser.parse_args(arguments)
    if options.stored and options.in_flight > 1:
        parser.error("the stored curves are of one call at a time")
    if options.problems < 20 or options.in_flight < 1:
        parser.error("--problems must be at least 20, or the intervals mean nothing, and --in-flight at least 1")

    chosen = {world for name in options.worlds for world in SETS.get(name, [name])}
    for title, members in SETS.items():
        if worlds := [world for world in members if world in chosen and is_present(world)]:
            print(f"\n## Savings on the {title} worlds, with 95% intervals\n")
            print_heading("world", *(f"{rival} at {budget}" for budget, rival in product(BUDGETS, options.baselines)))
            rows = []
            for world in worlds:
                rows.append(savings(world, options))
                print_row(world, *(f"{cell:.2f}" for cell in rows[-1]))
            print_row("**geometric mean**", *(f"{geometric_mean(cells):.2f}" for cells in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
