"""AB-MCTS-M's exact posterior, against plain quadrature and against MCMC."""

import subprocess
import sys

import numpy as np
import pytest
from support import choices, grow, total_variation, tree_of

import treequest as tq
from treequest.algos.ab_mcts_m.algo import ABMCTSMAdvancedConfig
from treequest.bayes.mixed import ExactPosterior, MixedPriors

RNG = np.random.default_rng(0)
DEFAULT = MixedPriors()
DATA = {
    "one score": ([[0.7]], DEFAULT),
    "a few": ([[0.8, 0.8, 1.0], [0.0], [0.2, 0.3]], DEFAULT),
    "three identical": ([[0.5, 0.5], [0.5]], DEFAULT),
    "many identical": ([[0.6] * 300, [0.6] * 5, [0.6]], DEFAULT),
    "identical within groups": ([[0.0] * 40, [1.0] * 3, [0.0]], DEFAULT),
    "pass or fail": ([(RNG.random(n) < 0.1).astype(float) for n in (1, 1, 5, 30, 200)], DEFAULT),
    "thousands in a few groups": ([RNG.normal(mean, 0.05, 3000) for mean in (0.4, 0.41, 0.6)], DEFAULT),
    "thousands of single scores": ([[score] for score in RNG.random(3000)], DEFAULT),
    "thousands in many groups": ([RNG.normal(RNG.normal(0.5, 0.1), 0.03, 8) for _ in range(500)], DEFAULT),
    "a narrow band": ([RNG.normal(0.93, 0.002, n) for n in (1, 4, 60)], DEFAULT),
    "priors of a large scale": ([RNG.normal(m, 90, 7) for m in (300, 500, 900)], MixedPriors(500, 200, 200, 300)),
    "scores far from the priors": ([RNG.normal(m, 5, 20) for m in (60, 70, 90)], DEFAULT),
}


def quadrature(sizes, means, within, priors):
    """Next scores of the first, the last and a new group, from the model's formulas on a fine grid of the scales."""
    m0, s0, group_sd, noise_sd = priors
    distinct, place = np.unique(sizes[:-1], return_inverse=True)
    counts, firsts, seconds = (np.bincount(place, means[:-1] ** power) for power in range(3))
    spans = np.log([[1e-6, 1e4], [1e-3, 1e4]])
    for _ in range(3):
        edges = [np.linspace(*span, 301) for span in spans]
        a, y = np.meshgrid(*(np.exp((edge[1:] + edge[:-1]) / 2) for edge in edges), indexing="ij")
        w = 1 / (a[..., None] ** 2 + y[..., None] ** 2 / distinct)
        p, b = 1 / s0**2 + w @ counts, m0 / s0**2 + w @ firsts
        log = np.log(a * y) - (a / group_sd) ** 2 / 2 - (y / noise_sd) ** 2 / 2 - within / (2 * y**2)
        log += -(sizes.sum() - counts.sum()) * np.log(y) + (np.log(w) @ counts - np.log(p) - w @ seconds + b**2 / p) / 2
        live = [np.flatnonzero(log.max(1 - axis) > log.max() - 25) for axis in (0, 1)]
        spans = [(e[max(0, cells[0] - 2)], e[min(300, cells[-1] + 3)]) for e, cells in zip(edges, live, strict=True)]
    mass = np.exp(log - log.max())
    mass /= mass.sum()
    for n, mean in zip(sizes[[0, -2, -1]], means[[0, -2, -1]], strict=True):
        precision = 1 / a**2 + n / y**2
        centre = (b / p / a**2 + n * mean / y**2) / precision
        variance = 1 / precision + 1 / (p * (a**2 * precision) ** 2) + y**2
        cells = np.random.default_rng(1).choice(mass.size, 50_000, p=mass.ravel())
        yield np.random.default_rng(2).normal(centre.flat[cells], np.sqrt(variance.flat[cells]))


@pytest.mark.parametrize(("groups", "priors"), DATA.values(), ids=DATA)
def test_the_grid_agrees_with_fine_quadrature(groups, priors):
    sizes, means = np.array([*map(len, groups), 0.0]), np.array([*map(np.mean, groups), 0.0])
    within = float(sum(len(scores) * np.var(scores) for scores in groups))
    posterior, rng = ExactPosterior(sizes, means, within, priors), np.random.default_rng(0)
    draws = np.array([posterior.draw(rng)[[0, -2, -1]] for _ in range(3000)])
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    for ours, reference in zip(draws.T, quadrature(sizes, means, within, priors), strict=True):
        assert (ours[:, None] < np.quantile(reference, levels)).mean(0) == pytest.approx(levels, abs=0.03)


@pytest.mark.parametrize("strategy", ["multiarm_bandit_thompson", "stack"])
@pytest.mark.parametrize("scale", [1e-8, -1e3, 1e300])
def test_any_finite_score_without_the_range_check(scale, strategy):
    config = ABMCTSMAdvancedConfig(validate_reward_range=False)
    algo = tq.ABMCTSM(_advanced_config=config, enable_pruning=False, model_selection_strategy=strategy)
    state, rng = algo.init_tree(seed=0), np.random.default_rng(0)
    with np.errstate(all="raise", under="ignore"):
        for _ in range(25):
            state = algo.step(state, dict.fromkeys("ab", lambda parent: ("x", scale * rng.random())))
    assert len(state.tree) == 26


def test_rescaling_scores_and_priors_together_changes_no_choice():
    rows = [(-1, "a", 0.8), (-1, "a", 0.0), (-1, "a", 0.2), (0, "a", 0.8), (0, "a", 1.0), (2, "a", 0.3)]
    plain = tq.ABMCTSM()
    scaled = tq.ABMCTSM(reward_average_priors=500, _advanced_config=ABMCTSMAdvancedConfig(False, 200, 200, 300))
    first = choices(plain, tree_of(plain, rows, seed=0), ["a"], 5000)
    second = choices(scaled, tree_of(scaled, [(p, a, 1000 * s) for p, a, s in rows], seed=0), ["a"], 5000)
    assert total_variation(first, second) < 0.03


def test_the_package_and_the_exact_backend_load_nothing_heavier_than_numpy():
    program = """
import sys, treequest as tq
algo = tq.ABMCTSM()
state = algo.init_tree()
for _ in range(9):
    state = algo.step(state, {"a": lambda parent: ("x", 0.5)})
print(*{"pymc", "scipy", "jinja2", "tqdm", "openai", "sqlite3", "asyncio"} & set(sys.modules), end="")
sys.modules["pymc"] = None
tq.ABMCTSM(backend="pymc")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout == ""
    assert 'pip install ".[abmcts-m]"' in run.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("error:the MCMC chains")
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"reward_average_priors": {"b": 0.7}}, [(-1, "a", 0.8), (-1, "b", 0.1), (-1, "a", 0.3), (0, "b", 0.9)]),
        ({"model_selection_strategy": "stack"}, [(-1, "a", 0.8), (-1, "b", 0.0), (-1, "a", 1.0), (0, "b", 0.6)]),
    ],
    ids=["thompson", "stack"],
)
def test_the_exact_backend_agrees_with_pymc(options, rows):
    exact, sampled = (tq.ABMCTSM(backend=backend, max_process_workers=1, **options) for backend in ("exact", "pymc"))
    first, second = (choices(algo, tree_of(algo, rows, seed=0), ["a", "b"], 40_000) for algo in (exact, sampled))
    assert total_variation(first, second) < 0.02
    assert len(grow(sampled, 1).tree) == 2
