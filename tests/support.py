"""What many tests share."""

import random
import threading
import time

import treequest as tq

ALGORITHMS = {
    "A": tq.ABMCTSA(),
    "A-beta-stack": tq.ABMCTSA("beta", model_selection_strategy="stack"),
    "A-ucb": tq.ABMCTSA(model_selection_strategy="multiarm_bandit_ucb"),
    "M": tq.ABMCTSM(),
    "M-stack": tq.ABMCTSM(model_selection_strategy="stack"),
    "auto": tq.AutoSearch(),
    "MCTS": tq.StandardMCTS(),
    "best-first": tq.BestFirstSearchAlgo(),
    "ToT-BFS": tq.TreeOfThoughtsBFSAlgo(),
    "UCB": tq.MultiArmedBanditUCBAlgo(),
    "best-of-N": tq.BestOfN(),
}


def grow(algo, steps, actions=("a", "b"), state=None, seed=0):
    """Run `steps` steps on random scores; each answer is its own number."""
    state = algo.init_tree(seed=seed) if state is None else state
    for _ in range(steps):
        number = len(state.tree) - 1
        answer = (number, random.Random(f"{seed}/{number}").random())
        state = algo.step(state, dict.fromkeys(actions, lambda parent, answer=answer: answer))
    return state


def shape(state):
    """Every answer's parent, action, state and score."""
    return [(node.parent.expand_idx, node.action, node.state, node.score) for node in state.tree.get_nodes()[1:]]


def tree_of(algo, rows, seed=None):
    """A state with one node for each row of (parent, action, score)."""
    state = algo.init_tree(seed=seed)
    for number, (parent, action, score) in enumerate(rows):
        state = algo.add(state, (number, score), parent, action)
    return state


def choices(algo, state, actions, asks):
    """How often each "node/action" is chosen from one state."""
    counts = {}
    for trial in algo.ask_batch(state, asks, actions)[1]:
        key = f"{trial.node_to_expand}/{trial.action}"
        counts[key] = counts.get(key, 0) + 1
    return {key: count / asks for key, count in counts.items()}


def next_choices(algo, state):
    return [(trial.node_to_expand, trial.action) for trial in algo.ask_batch(state, 3, ["a", "b"])[1]]


def total_variation(first, second):
    return sum(abs(first.get(key, 0) - second.get(key, 0)) for key in {*first, *second}) / 2


class Gauge:
    """A generator that counts its calls, and how many ran at once."""

    def __init__(self, generate, seconds=0.0):
        self.generate = generate
        self.seconds = seconds
        self.calls = self.most_at_once = self._at_once = 0
        self._lock = threading.Lock()

    def __call__(self, parent):
        with self._lock:
            self.calls += 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            time.sleep(self.seconds)
            return self.generate(parent)
        finally:
            with self._lock:
                self._at_once -= 1
