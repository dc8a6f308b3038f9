"""The CPU time of one step of AutoSearch beside one of ABMCTSM, on random scores."""

import statistics
import time
from random import Random

import treequest as tq

STEPS = 128
SEEDS = 3


def microseconds_a_step(algo, nodes: int, actions: int, seed: int) -> float:
    """Over the last steps of a search that ends with `nodes` nodes."""
    rng = Random(seed)
    generators = {f"model {number}": lambda parent: ("answer", rng.random()) for number in range(actions)}
    state = algo.init_tree(seed=seed)
    for step in range(nodes):
        if step == nodes - STEPS:
            start = time.process_time()
        state = algo.step(state, generators)
    return (time.process_time() - start) / STEPS * 1e6


def main() -> None:
    print("| nodes | actions | AutoSearch, µs | ABMCTSM, µs | ratio |\n| --- | --- | --- | --- | --- |")
    for nodes, actions in [(128, 1), (128, 3), (128, 50), (10_000, 1), (10_000, 3)]:
        ours, theirs = (
            statistics.median(microseconds_a_step(algo, nodes, actions, seed) for seed in range(SEEDS))
            for algo in (tq.AutoSearch(), tq.ABMCTSM())
        )
        print(f"| {nodes:,} | {actions} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
