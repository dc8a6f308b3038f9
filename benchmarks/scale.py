"""How the algorithms scale, in CPU time: to 100,000 nodes, down a chain, and with many actions.

python -m benchmarks.scale [--nodes 100000]
"""

import argparse
import gc
import pickle
import random
import statistics
import sys
from types import ModuleType

import numpy as np

import treequest as tq
from benchmarks.loops import HOMES, cpu_seconds, step
from benchmarks.tables import duration

DEPTH = 5000


def bytes_held(root):
    """The size of every object that can be reached from `root`, but for code."""
    seen, stack, total = set(), [root], 0
    while stack:
        item = stack.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType) and not callable(item):
            seen.add(id(item))
            total += sys.getsizeof(item)
            stack += gc.get_referents(item)
            stack += item if isinstance(item, dict) else ()  # the collector skips keys that are strings
    return total


def timed_steps(algo, state, steps, actions):
    states = []
    seconds = cpu_seconds(lambda: states.append(step(algo, state, steps, actions)))
    return states[0], seconds / steps


def chain_steps(algo):
    """The first step on a chain that was just loaded, and a later one."""
    state = algo.init_tree()
    for node in range(DEPTH):
        state = algo.add(state, ("answer", node / DEPTH), node - 1, "a")
    state, first = timed_steps(algo, pickle.loads(pickle.dumps(state)), 1, ["a"])
    return first, timed_steps(algo, state, 20, ["a"])[1]


def rescored_step(algo, state, steps=100):
    """A step after the best answer has been evaluated again, as under noise."""

    def run(state, steps):
        for _ in range(steps):
            state = step(algo, algo.rescore(state, state.tree.best(), random.random()), 1, ["a", "b"])
        return state

    state = run(state, 1)  # the first ranks all the answers
    return cpu_seconds(lambda: run(state, steps)) / steps


def row(algo, nodes):
    random.seed(0)
    np.random.seed(0)
    first = statistics.mean(timed_steps(algo, algo.init_tree(), 128, ["a", "b"])[1] for _ in range(10))
    many = timed_steps(algo, algo.init_tree(), 500, [f"model {number}" for number in range(50)])[1]
    state, later = algo.init_tree(), []
    for size in (nodes // 10, nodes):
        state = step(algo, state, size - size // 10 - state.size, ["a", "b"])
        state, seconds = timed_steps(algo, state, size // 10, ["a", "b"])
        later.append(seconds)
    pickling = cpu_seconds(lambda: pickle.loads(pickle.dumps(state)))
    sizes = f"{bytes_held(state) / nodes:,.0f}", f"{len(state.tree.root.children):,}"
    times = first, *later, rescored_step(algo, state), many, *chain_steps(algo), pickling
    return [*map(duration, times), *sizes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--only", default="", help="run the algorithms whose name holds this text")
    args = parser.parse_args()
    steps = f"a step: first 128 | at {args.nodes // 10:,} | at {args.nodes:,} | with a rescore | 50 actions"
    steps += f" | first on a loaded chain of {DEPTH:,} | later"
    print(f"| algorithm | {steps} | pickle round trip | bytes a node | root's children |\n" + "| --- " * 11 + "|")
    for name in HOMES:
        if args.only in name:
            print(f"| `{name}` |", " | ".join(row(getattr(tq, name)(), args.nodes)), "|", flush=True)


if __name__ == "__main__":
    main()
