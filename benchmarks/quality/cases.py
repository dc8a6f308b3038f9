"""AutoSearch on one simulated problem at a time, where the right thing to do is known."""

import argparse
import math
from random import Random
from statistics import fmean, median

import treequest as tq
from benchmarks.quality.baselines import DraftsThenBest
from benchmarks.quality.curves import curve_of_rounds
from benchmarks.tables import print_heading, print_row
from treequest.comparison.curves import Curve, saving

BUDGETS = (10, 25, 100)
CHEAP, EXPENSIVE = 0.007, 0.9


def tour(rng: Random) -> tq.Problem:
    """Shorten a random tour of 20 cities. An edit is the best of three reversals, but one in five breaks the tour."""
    cities = [(rng.random(), rng.random()) for _ in range(20)]

    def length(order):
        return sum(math.dist(cities[order[at - 1]], cities[order[at]]) for at in range(len(order)))

    def reverse(order):
        low, high = sorted(rng.sample(range(len(order) + 1), 2))
        return order[:low] + order[low:high][::-1] + order[high:]

    def generate(order):
        return order[1:] if rng.random() < 0.2 else min((reverse(order) for _ in range(3)), key=length)

    def evaluate(order):
        return length(order) if len(order) == len(cities) else tq.Rejected("a city is missing")

    return tq.Problem(generate, evaluate, start=tuple(range(len(cities))), minimize=True)


def shortening(algo, budget: int, runs: int) -> Curve:
    """By how much each run's tour is shorter than its start, after each call."""
    rows = []

    def note(state, trial):
        rows[-1].append(state.score_of(-1) - state.best_score)

    for seed in range(runs):
        rows.append([])
        tq.search(tour(Random(seed)), algo, budget=budget, rescores=0, seed=seed, on_result=note, progress=False)
    return curve_of_rounds(rows)


def actions_used(generators: dict, seed: int, **limits) -> tuple[list[str], str]:
    result = tq.search(generators, tq.AutoSearch(), seed=seed, progress=False, **limits)
    return [node.action for node in result.state.tree.get_nodes()[1:]], result.stop_reason


def expensive_calls_beside_an_equal(seed: int, max_cost: float | None = None) -> int:
    """Of 132 calls, when two actions differ only in price and scores are noisy."""
    rng = Random(seed)

    def model(price):
        def generate(parent):
            quality = rng.gauss(0.4, 0.1) if parent is None else parent + rng.gauss(0, 0.02)
            return tq.Result(quality, quality + rng.gauss(0, 0.1), price)

        return generate

    used, _ = actions_used({"a": model(CHEAP), "b": model(EXPENSIVE)}, seed, budget=132, max_cost=max_cost)
    return used.count("b")


def dollars_to_solve(seed: int) -> float:
    """When only the expensive action can, at one call in five. It alone would need $4.50 on average."""
    rng = Random(seed)
    generators = {
        "a": lambda parent: tq.Result("answer", rng.choice([0, 0.2, 0.4]), CHEAP),
        "b": lambda parent: tq.Result("answer", rng.choice([0, 0.2, 0.4, 0.4, 1]), EXPENSIVE),
    }
    used, stop_reason = actions_used(generators, seed, target=1, max_cost=20)
    return CHEAP * used.count("a") + EXPENSIVE * used.count("b") if stop_reason == "target" else math.inf


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.cases", description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="of each case (default: 100)")
    runs = parser.parse_args(arguments).runs
    if runs < 2:
        parser.error("--runs must be at least 2")

    print_heading("calls from a start", "saving over always editing the best")
    for budget in BUDGETS:
        ours, rule = (shortening(algo, budget, runs) for algo in (tq.AutoSearch(), DraftsThenBest(drafts=0)))
        print_row(str(budget), f"{saving(ours, rule, at=budget):.2f}")
    print("\nOf two equal actions, the expensive one gets, of 132 calls:")
    for max_cost in (None, 20):
        calls = [expensive_calls_beside_an_equal(seed, max_cost) for seed in range(runs)]
        print(f"  {fmean(calls):.1f} on average and at most {max(calls)}, with max_cost={max_cost}.")
    dollars = [dollars_to_solve(seed) for seed in range(runs)]
    solved = sum(map(math.isfinite, dollars))
    print(
        f"Where only the expensive one can, {solved} of {runs} runs solve it; the median spends ${median(dollars):.2f}."
    )


if __name__ == "__main__":
    main()
