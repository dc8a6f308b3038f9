"""The CPU time of AutoSearch's choices, on random scores: in one tree as it grows, and among many problems."""

import argparse
import time
from random import Random

import treequest as tq
from benchmarks.tables import print_heading, print_row
from treequest.algos.allocation import Outlook

STEPS = 300
ALGO = tq.AutoSearch()


def microseconds_a_step(nodes: int, actions: int) -> float:
    """Of `step`, after `nodes` answers."""
    rng = Random(0)
    generators = {f"model {number}": lambda parent: ("answer", rng.random()) for number in range(actions)}
    state, names = ALGO.init_tree(seed=0), list(generators)
    for node in range(nodes):
        state = ALGO.add(state, ("answer", rng.random()), rng.randrange(-1, node), rng.choice(names))
    state = ALGO.step(state, generators)
    start = time.process_time()
    for _ in range(STEPS):
        state = ALGO.step(state, generators)
    return (time.process_time() - start) / STEPS * 1e6


def microseconds_a_choice(problems: int, actions: int) -> float:
    """Of choosing a problem and its call, asking, telling and learning, over three calls a problem."""
    rng, allocator = Random(0), ALGO.allocator(0)
    prices = {f"model {number}": rng.random() for number in range(actions)}
    names, outlook = tuple(prices), Outlook(target=1.0)
    for problem in range(problems):
        allocator.update(str(problem), ALGO.init_tree(seed=problem))
        allocator.offer(str(problem))
    calls, start = max(3 * problems, STEPS), time.process_time()
    for _ in range(calls):
        problem, expansion = allocator.choose(lambda problem: names, outlook)
        state, trial = ALGO.ask_at(allocator.states[problem], *expansion)
        allocator.update(problem, ALGO.tell(state, trial, tq.Result("answer", rng.random(), prices[trial.action])))
    return (time.process_time() - start) / calls * 1e6


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality.step_time", description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000, help="in the large tree (default: 100,000)")
    parser.add_argument("--problems", type=int, default=10_000, help="in the large study (default: 10,000)")
    options = parser.parse_args(arguments)
    print_heading("size", "actions", "µs")
    for nodes in (100, options.nodes):
        for actions in (2, 50):
            print_row(f"{nodes:,} nodes", str(actions), f"{microseconds_a_step(nodes, actions):.0f}")
    for problems in (100, options.problems):
        print_row(f"{problems:,} problems", "3", f"{microseconds_a_choice(problems, 3):.0f}")


if __name__ == "__main__":
    main()
