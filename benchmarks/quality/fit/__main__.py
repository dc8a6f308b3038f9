"""Fit every number of AutoSearch's priors.json, from neutral values and a seed, on simulated problems alone."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import trange

from benchmarks.quality import recorded
from benchmarks.quality.fit.fitting import fit
from treequest.algos.auto_search.priors import PATH


def as_text(tables: dict) -> str:
    """JSON with a line for each feature, effect and constant."""
    parts = (
        f' "{table}": {{\n' + ",\n".join(f'  "{name}": {row}' for name, row in rows.items())
        for table, rows in tables.items()
    )
    return "{\n" + "\n },\n".join(parts) + "\n }\n}\n"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.fit", description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="of 100 episodes (default: 200)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes to run at once; the result is the same")
    parser.add_argument("--suites", nargs="*", choices=recorded.SUITES, default=list(recorded.SUITES))
    parser.add_argument("--without", nargs="+", default=[], metavar="NAME", help="features, effects or constants")
    parser.add_argument("--output", type=Path, default=PATH, help="(default: the package's own file)")
    options = parser.parse_args(arguments)
    with ProcessPoolExecutor(options.jobs) as pool:
        rounds = trange(options.rounds, disable=None)
        numbers = fit(rounds, options.seed, options.suites, without=options.without, each=partial(pool.map, chunksize=5))
    options.output.write_text(as_text(numbers.as_tables()), encoding="utf-8")


if __name__ == "__main__":
    main()
