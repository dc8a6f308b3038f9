"""Choosing an action from the scores that each has made anywhere in the tree."""

from collections import defaultdict
from collections.abc import Mapping
from math import inf, log, sqrt
from typing import Any

from treequest.algos.search import Search
from treequest.algos.sums import NO_SCORES, UNITS, Sums
from treequest.state import Ledger
from treequest.types import NodeId

THOMPSON, UCB, STACK = STRATEGIES = ("multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack")


class ActionScores:
    """The sums of each action's scores."""

    def __init__(self) -> None:
        self.of_action: defaultdict[str, Sums] = defaultdict(Sums)

    def add(self, columns: Ledger, node: NodeId) -> None:
        self.of_action[columns.action[node]].add(Sums(columns.score[node]))

    def revise(self, columns: Ledger, node: NodeId, before: float) -> None:
        self.of_action[columns.action[node]].add(Sums(columns.score[node]) - Sums(before))

    def mean(self) -> float:
        every = self.of_action.values()
        return sum(sums.total for sums in every) / UNITS / max(1, sum(sums.count for sums in every))


def ucb_action(
    search: Search[Any], actions: tuple[str, ...], weight: float, running: Mapping[str, int], rejected_as: float = 0.0
) -> str:
    """An untried action, or else the largest mean + weight·√(ln N / n).

    Failed trials count in n, so that a dead action is not chosen for ever; so do those in `running`. Where scores have
    no range, and so no lowest, a rejected answer counts as `rejected_as`.
    """
    if len(actions) == 1:
        return actions[0]
    scores, failures = search.index(ActionScores), search.columns.failures_by_action
    arms, all_tries = [], 0
    for action in actions:
        sums = scores.of_action.get(action, NO_SCORES)
        answers = sums.count + sums.rejected
        tries = answers + failures.get(action, 0) + running.get(action, 0)
        if not tries:
            return action
        mean = (sums.total / UNITS + sums.rejected * rejected_as) / answers if answers else scores.mean()
        arms.append((action, mean, tries))
        all_tries += tries
    bonus = weight * sqrt(log(all_tries))
    best, best_value = actions[0], -inf
    for action, mean, tries in arms:
        value = mean + bonus / sqrt(tries)
        if value > best_value:
            best, best_value = action, value
    return best
