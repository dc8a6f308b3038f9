"""Choosing an action from the scores that each has made anywhere in the tree."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf, log, sqrt
from typing import Any

from treequest.algos.search import Search
from treequest.algos.sums import Sums, count_and_mean, sums_of
from treequest.state import Ledger
from treequest.types import NodeId

THOMPSON, UCB, STACK = STRATEGIES = ("multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack")


class ActionScores:
    """The sums of each action's scores."""

    def __init__(self) -> None:
        self.of_action: defaultdict[str, Sums] = defaultdict(int)

    def add(self, columns: Ledger, node: NodeId) -> None:
        self.of_action[columns.action[node]] += sums_of(columns.score[node])

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        self.of_action[columns.action[node]] += sums_of(columns.score[node]) - sums_of(before)


def ucb_action(
    search: Search[Any], actions: tuple[str, ...], weight: float, running: Mapping[str, int], rejected_as: float = 0.0
) -> str:
    """An untried action, or else the largest mean + weight·√(ln N / n).

    Failed trials count in n, so that a dead action is not chosen for ever; so do those in `running`. Where scores have
    no range, and so no lowest, a rejected answer counts as `rejected_as`.
    """
    if len(actions) == 1:
        return actions[0]
    scores, failures = search.index(ActionScores).of_action, search.columns.failures_by_action
    arms, all_tries = [], 0
    for action in actions:
        answers, mean = count_and_mean(scores.get(action, 0), rejected_as)
        tries = answers + failures.get(action, 0) + running.get(action, 0)
        if not tries:
            return action
        if not answers:
            _, mean = count_and_mean(sum(scores.values()), rejected_as)
        arms.append((action, mean, tries))
        all_tries += tries
    bonus = weight * sqrt(log(all_tries))
    best, best_value = actions[0], -inf
    for action, mean, tries in arms:
        value = mean + bonus / sqrt(tries)
        if value > best_value:
            best, best_value = action, value
    return best
