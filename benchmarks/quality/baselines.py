"""The policies that AutoSearch is compared with."""

import math

import numpy as np

import treequest as tq
from treequest.state import ROOT
from treequest.types import ANY_SCORE


def any_action(search, actions):
    return actions[search.rng.integers(len(actions))] if len(actions) > 1 else actions[0]


class PublishedM(tq.ABMCTSM):
    """AB-MCTS-M as TreeQuest 0.3.3 runs it: the action is chosen uniformly."""

    def select(self, search, actions):
        return super().select(search, (any_action(search, actions),))


class DraftsThenBest(tq.Algorithm):
    """Some fresh attempts, then refine the best (any one of equals), but draft again at every `period`th call."""

    score_range = ANY_SCORE

    def __init__(self, drafts, period=math.inf):
        self.drafts, self.period = drafts, period

    def select(self, search, actions):
        columns = search.columns
        if search.asked < self.drafts or not columns.size or not (search.asked + 1) % self.period:
            return ROOT, any_action(search, actions)
        scores = dict(enumerate(columns.score[:-1])) | ({ROOT: columns.score[ROOT]} if columns.has_start else {})
        top = max(scores.values())
        equals = [node for node, score in scores.items() if score == top]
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
    "best-of-N": tq.BestOfN(),
    "5-drafts-then-best": DraftsThenBest(drafts=5),  # as AIDE does
    "plain": DraftsThenBest(drafts=10, period=8),
    "REx": REx(),
}
AB_MCTS = ("A", "A-beta-stack", "M")
