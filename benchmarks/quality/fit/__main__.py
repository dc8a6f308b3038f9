"""Refit AutoSearch's priors, starting from the shipped ones, on the training family and the suites' fitting part.

The predictions are fitted by maximum likelihood to searches played with them. How a prediction becomes a choice is
then fitted by CMA-ES to what searches achieve.
"""

import argparse
import copy
import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cma
import numpy as np
from scipy.optimize import least_squares
from tqdm import trange

from benchmarks.quality import recorded
from benchmarks.quality.fit import episodes
from treequest.algos.auto_search.model import BONUS, GAIN, SIZE, TARGET, Model
from treequest.algos.auto_search.priors import Priors, path
from treequest.bayes.regression import Effect

OUTCOMES, DEVIATIONS = (GAIN, SIZE, TARGET), (4, 5, 6)  # columns of a feature's row
PULL = 2.0  # towards the starting values, so that what the data say little about stays as it is
STEP = 0.15


def places(numbers: dict, table: str, columns: tuple[int, ...]) -> list[tuple]:
    return [(table, name, column) for name in numbers[table] for column in columns]


def read(numbers: dict, where: list[tuple]) -> np.ndarray:
    return np.array([numbers[table][name][column] for table, name, column in where])


def written(numbers: dict, where: list[tuple], values) -> dict:
    numbers = copy.deepcopy(numbers)
    for (table, name, column), value in zip(where, values, strict=True):
        numbers[table][name][column] = float(value)
    return numbers


def fit_predictions(numbers: dict, options: argparse.Namespace) -> dict:
    played, seen = Priors(numbers), []
    episodes.reward(played, options.study, 0, options.worlds, options.suites, seen)
    kinds = {id(variances): kind for kind, variances in played.variances.items()}
    where = places(numbers, "features", (*OUTCOMES, *DEVIATIONS)) + places(numbers, "effects", OUTCOMES)
    start = read(numbers, where)

    def residuals(values):
        priors, anew, likelihoods = Priors(written(numbers, where, values)), {}, []

        def renewed(effect: Effect) -> Effect:
            if effect not in anew:
                anew[effect] = priors.effect(kinds[id(effect.prior_variance)])
            return anew[effect]

        for episode in seen:
            model = Model(priors)
            for observation in episode:
                likelihoods += model.learn(observation._replace(effects=list(map(renewed, observation.effects))))
        return np.concatenate([np.sqrt(-2 * np.log(likelihoods)), PULL * (values - start)])

    return written(numbers, where, least_squares(residuals, start, max_nfev=options.iterations, diff_step=1e-4).x)


def loss(numbers: dict, generation: int, options: argparse.Namespace) -> float:
    return -episodes.reward(Priors(numbers), options.study, generation, options.worlds, options.suites)


def fit_choices(numbers: dict, options: argparse.Namespace) -> dict:
    where = places(numbers, "features", (TARGET, BONUS))

    def with_values(values):
        choosing = dict(zip(numbers["choosing"], map(float, values[len(where) :]), strict=True))
        return written(numbers, where, values[: len(where)]) | {"choosing": choosing}

    start = [*read(numbers, where), *numbers["choosing"].values()]
    settings = {"popsize": options.population, "seed": options.seed + 1, "CMA_diagonal": True, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(start, STEP, settings)
    with ProcessPoolExecutor(options.jobs) as pool:
        for generation in trange(1, options.generations + 1, disable=None):
            candidates = strategy.ask()
            measure = partial(loss, generation=generation, options=options)
            strategy.tell(candidates, list(pool.map(measure, map(with_values, candidates))))
    return with_values(strategy.result.xfavorite)


def as_text(numbers: dict) -> str:
    """JSON with a line for each feature, effect and constant."""
    tables = (
        f' "{table}": {{\n' + ",\n".join(f'  "{name}": {np.round(row, 3).tolist()}' for name, row in rows.items())
        for table, rows in numbers.items()
    )
    return "{\n" + "\n },\n".join(tables) + "\n }\n}\n"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.fit", description=__doc__)
    parser.add_argument("--study", action="store_true", help="fit the priors for many problems, and not those for one")
    parser.add_argument("--worlds", type=int, default=128, help="that judge each candidate (default: 128)")
    parser.add_argument("--suites", type=int, default=16, help="draws from the recorded suites, likewise (default: 16)")
    parser.add_argument("--iterations", type=int, default=6, help="of the likelihood's optimiser (default: 6)")
    parser.add_argument("--generations", type=int, default=60, help="of CMA-ES (default: 60)")
    parser.add_argument("--population", type=int, default=32, help="candidates in a generation (default: 32)")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run at once")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="(default: the package's own file)")
    options = parser.parse_args(arguments)
    if options.suites and not recorded.RUNS.is_dir():
        parser.error(f"the suites resample the runs in {recorded.RUNS}, which is absent")
    numbers = fit_predictions(json.loads(path(options.study).read_text(encoding="utf-8")), options)
    (options.output or path(options.study)).write_text(as_text(fit_choices(numbers, options)), encoding="utf-8")


if __name__ == "__main__":
    main()
