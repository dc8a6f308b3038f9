"""The timed loops. This file runs unchanged on both libraries: it reads a case a line and prints its figures."""

import gc
import json
import pickle
import random
import sys
import time
from importlib import import_module

import numpy as np

import treequest as tq

HOMES = {
    "ABMCTSA": "ab_mcts_a.algo",
    "ABMCTSM": "ab_mcts_m.algo",
    "AutoSearch": "auto_search.algo",
    "BestOfN": "best_of_n",
    "StandardMCTS": "standard_mcts",
    "BestFirstSearchAlgo": "best_first_search",
    "TreeOfThoughtsBFSAlgo": "tree_of_thought_bfs",
    "MultiArmedBanditUCBAlgo": "multi_armed_bandit_ucb",
}


def generate(parent):
    return "answer", random.random()


def step(algo, state, nodes, actions):
    generators = dict.fromkeys(actions, generate)
    for _ in range(nodes):
        state = algo.step(state, generators)
    return state


def ask_tell(algo, state, nodes, actions, read=None):
    for _ in range(nodes):
        state, trial = algo.ask(state, actions)
        state = algo.tell(state, trial.trial_id, generate(trial.parent_state))
        if read:
            read(state)
    return state


def batches(algo, state, nodes, actions, size):
    for _ in range(nodes // size):
        state, trials = algo.ask_batch(state, size, actions)
        for trial in trials:
            state = algo.tell(state, trial.trial_id, generate(trial.parent_state))
    return state


def scores(state):
    return [node.score for node in state.tree.get_nodes()]


LOOPS = {
    "step": step,
    "ask and tell": ask_tell,
    "ask_batch(5)": lambda *search: batches(*search, 5),
    "ask_batch(64)": lambda *search: batches(*search, 64),
    "len(state.tree) at every step": lambda *search: ask_tell(*search, lambda state: len(state.tree)),
    "get_nodes() at every step": lambda *search: ask_tell(*search, lambda state: state.tree.get_nodes()),
    "every node's score at every step": lambda *search: ask_tell(*search, scores),
}
# These are timed on a finished tree.
READS = {
    "top_k(1)": lambda algo, state: tq.top_k(state, algo, 1),
    "top_k(10)": lambda algo, state: tq.top_k(state, algo, 10),
    "pickle.dumps": lambda algo, state: pickle.dumps(state),
    "pickle round trip": lambda algo, state: pickle.loads(pickle.dumps(state)),
}


def cpu_seconds(function):
    gc.collect()
    start = time.process_time()
    function()
    return time.process_time() - start


def peak_megabytes():
    """Linux only: `getrusage` would report the parent's peak, which a child inherits."""
    with open("/proc/self/status", encoding="ascii") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def measure(algorithm, loop, nodes, actions, seed):
    algo = getattr(import_module(f"treequest.algos.{HOMES[algorithm]}"), algorithm)()
    random.seed(seed)
    np.random.seed(seed)
    search = algo, algo.init_tree(), nodes, [f"model {number}" for number in range(actions)]
    if loop in LOOPS:
        return cpu_seconds(lambda: LOOPS[loop](*search))
    state = ask_tell(*search)
    return cpu_seconds(lambda: [READS[loop](algo, state) for _ in range(10)]) / 10


if __name__ == "__main__":
    np.random.seed()
    gc.collect()
    gc.freeze()  # neither side pays for collecting over its imports
    for line in sys.stdin:
        seconds = measure(*json.loads(line))
        print("FIGURES", json.dumps([seconds, peak_megabytes() if sys.platform == "linux" else 0]), flush=True)
