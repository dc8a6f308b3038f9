"""The six policies that AutoSearch is compared with."""

import numpy as np

import treequest as tq
from treequest.state import ROOT


def any_action(search, actions):
    return actions[search.rng.integers(len(actions))] if len(actions) > 1 else actions[0]


class PublishedM(tq.ABMCTSM):
    """AB-MCTS-M as TreeQuest 0.3.3 runs it: the action is chosen uniformly."""

    def select(self, search, actions):
        return super().select(search, (any_action(search, actions),))


class BestOfN(tq.Algorithm):
    def select(self, search, actions):
        return ROOT, any_action(search, actions)


class DraftsThenBest(tq.Algorithm):
    """Five fresh attempts, then always refine the best, as AIDE does."""

    def select(self, search, actions):
        columns = search.columns
        return ROOT if search.asked < 5 else columns.best[columns.size - 1], any_action(search, actions)


class REx(tq.Algorithm):
    """Refine the answer with the largest draw from Beta(1 + 20·score, 1 + 20·(1 − score) + children)."""

    def select(self, search, actions):
        columns = search.columns
        if not columns.size:
            return ROOT, any_action(search, actions)
        scores, children = np.array(columns.score[:-1]), np.array(list(map(len, columns.children[:-1])))
        draws = search.rng.beta(1 + 20 * scores, 1 + 20 * (1 - scores) + children)
        return int(draws.argmax()), any_action(search, actions)


BASELINES = {
    "A": tq.ABMCTSA(),
    "A-beta-stack": tq.ABMCTSA("beta", model_selection_strategy="stack"),
    "M": PublishedM(),
    "best-of-N": BestOfN(),
    "5-drafts-then-best": DraftsThenBest(),
    "REx": REx(),
}
AB_MCTS = ("A", "A-beta-stack", "M")
