"""How the size of a batch changes the tree's shape and the answer's quality, on the eight simulated worlds.

python -m benchmarks.batching [--problems 50]
"""

import argparse
from random import Random

import numpy as np

import treequest as tq
from benchmarks.quality.shared_worlds import WORLDS

CALLS = 128
SIZES = (1, 4, 16, 64)
SIMULATED = [world for name, world in WORLDS.items() if name not in ("photonics", "bbob")]


def search(algo, world, problem, size):
    generators, state = world(Random(problem)), algo.init_tree(seed=problem)
    for _ in range(CALLS // size):
        state, trials = algo.ask_batch(state, size, generators)
        for trial in trials:
            state = algo.tell(state, trial, generators[trial.action](trial.parent_state))
    tree = state.tree
    return tree.best().state.quality, len(tree.root.children), max(node.depth for node in tree.get_nodes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=50, help="for each world")
    problems = range(parser.parse_args().problems)
    print("| algorithm | batch | quality | change from 1 | root's children | depth |\n" + "| --- " * 6 + "|")
    for algo in (tq.AutoSearch(), tq.ABMCTSA(), tq.ABMCTSM()):
        runs = {size: np.array([search(algo, w, p, size) for w in SIMULATED for p in problems]) for size in SIZES}
        for size, found in runs.items():
            quality, width, depth = found.mean(0)
            change = found[:, 0] - runs[1][:, 0]
            interval = f"{change.mean():+.3f} ± {1.96 * change.std() / len(change) ** 0.5:.3f}" if size > 1 else ""
            print(f"| `{type(algo).__name__}` | {size} | {quality:.3f} | {interval} | {width:.0f} | {depth:.1f} |")


if __name__ == "__main__":
    main()
