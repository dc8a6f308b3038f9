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
    """Five fresh attempts, then always refine the best (any one of equals), as AIDE does."""

    def select(self, search, actions):
        columns = search.columns
        if search.asked < 5 or not columns.size:
            return ROOT, any_action(search, actions)
        top = columns.score[columns.best[columns.size - 1]]
        equals = [node for node, score in enumerate(columns.score) if score == top]
        return equals[search.rng.integers(len(equals))], any_action(search, actions)


class REx(tq.Algorithm):
    """The largest draw from Beta(1 + 20·score, 1 + 20·(1 − score) + children); the root scores 0."""

    def select(self, search, actions):
        columns = search.columns
        scores, children = np.maximum(columns.score, 0), np.array(list(map(len, columns.children)))
        node = int(search.rng.beta(1 + 20 * scores, 1 + 20 * (1 - scores) + children).argmax())
        return ROOT if node == columns.size else node, any_action(search, actions)


BASELINES = {
    "A": tq.ABMCTSA(),
    "A-beta-stack": tq.ABMCTSA("beta", model_selection_strategy="stack"),
    "M": PublishedM(),
    "best-of-N": BestOfN(),
    "5-drafts-then-best": DraftsThenBest(),
    "REx": REx(),
}
AB_MCTS = ("A", "A-beta-stack", "M")
