"""The policies that AutoSearch is compared with."""

import math
from collections import Counter, defaultdict

import numpy as np

import treequest as tq
from treequest.algos.allocation import Allocator, Choice
from treequest.algos.auto_search.prices import RunningMean
from treequest.state import ROOT, Record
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


class EqualMoney(tq.Algorithm):
    """Learns nothing but prices. It needs the runner, and the same actions on all problems."""

    score_range = ANY_SCORE

    def allocator(self, seed):
        return EqualMoneyAllocator()


class EqualMoneyAllocator(Allocator):
    """The next call goes to the open problem and action that will have had the least money after it, or with no costs
    the fewest calls. On each problem, drafts alternate with refining the best.
    """

    def __init__(self):
        super().__init__()
        self._paid = defaultdict(lambda: defaultdict(float))  # by action and problem
        self._costs = defaultdict(RunningMean)  # by action
        self._running = defaultdict(Counter)  # by action and problem

    def update(self, problem, state):
        for trial in state.ledger.log[self.states[problem].length if problem in self.states else 0 : state.length]:
            if type(trial) is Record:
                self._paid[trial.action][problem] += trial.cost or 1.0
                self._costs[trial.action].add(trial.cost or 1.0)
                self._running[trial.action][problem] -= 1
        self.states[problem] = state

    def choose(self, usable, outlook):
        problems, options = [problem for problem in self.states if problem in self.offered], []
        for action in usable(problems[0]) if problems else ():
            paid, running, price = self._paid[action], self._running[action], self._costs[action].value or 1e-9
            money, _, problem = min(
                (paid[problem] + price * (running[problem] + 1), self.states[problem].asked, problem)
                for problem in problems
            )
            options.append((money, problem, action))
        if not options:
            return None
        _, problem, action = min(options)
        self._running[action][problem] += 1
        state = self.states[problem]
        return Choice(problem, (state.best_node if state.size and state.asked % 2 else ROOT, action))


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
