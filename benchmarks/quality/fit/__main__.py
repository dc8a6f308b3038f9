"""Fit every number of AutoSearch's priors.json, from neutral values and a seed."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import trange

from benchmarks.quality import recorded
from benchmarks.quality.fit.fitting import EPISODES, fit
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
    parser.add_argument("--rounds", type=int, default=60, help=f"of {EPISODES} episodes (default: 60)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes to run at once; the result is the same")
    parser.add_argument("--leave-out", nargs="+", choices=recorded.SOURCES, default=[], help="these recorded runs")
    parser.add_argument(
        "--output", type=Path, help="(default: the package's file, or the benchmark's for one left out)"
    )
    options = parser.parse_args(arguments)
    suites = [name for source, names in recorded.SOURCES.items() if source not in options.leave_out for name in names]
    if min(options.rounds, options.jobs) < 1 or options.seed < 0:
        parser.error("--rounds and --jobs must be at least 1, and --seed at least 0")
    if suites and not recorded.RUNS.is_dir():
        parser.error(f"{recorded.RUNS} is absent; to fit without it, give --leave-out {' '.join(recorded.SOURCES)}")
    if len(options.leave_out) > 1 and not options.output:
        parser.error("with several sources left out, give --output")
    output = options.output or (recorded.left_out_priors(*options.leave_out) if options.leave_out else PATH)
    with ProcessPoolExecutor(options.jobs) as pool:
        numbers = fit(trange(options.rounds, disable=None), options.seed, suites, each=partial(pool.map, chunksize=5))
    output.write_text(as_text(numbers.as_tables()), encoding="utf-8")


if __name__ == "__main__":
    main()
