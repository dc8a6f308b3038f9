"""Choosing an action from the scores that each has made anywhere in the tree."""

from collections.abc import Mapping
from math import inf, log, sqrt
from typing import Any

from treequest.algos.search import Search
from treequest.state import Ledger
from treequest.types import NodeId

THOMPSON, UCB, STACK = STRATEGIES = ("multiarm_bandit_thompson", "multiarm_bandit_ucb", "stack")

NO_SCORES = (0, 0.0, 0.0)


class ActionScores:
    """The count, sum and sum of squares of each action's scores."""

    def __init__(self) -> None:
        self.moments: dict[str, tuple[int, float, float]] = {}
        self.total = 0.0

    def add(self, columns: Ledger, node: NodeId) -> None:
        action, score = columns.action[node], columns.score[node]
        count, total, squares = self.moments.get(action, NO_SCORES)
        self.moments[action] = count + 1, total + score, squares + score * score
        self.total += score


def ucb_action(search: Search[Any], actions: tuple[str, ...], weight: float, running: Mapping[str, int]) -> str:
    """An untried action, or else the largest mean + weight·√(ln N / n).

    Failed trials count in n, so that a dead action is not chosen for ever; so do those in `running`.
    """
    if len(actions) == 1:
        return actions[0]
    scores, failures = search.index(ActionScores), search.columns.failures_by_action
    arms, all_tries = [], 0
    for action in actions:
        count, total, _ = scores.moments.get(action, NO_SCORES)
        tries = count + failures.get(action, 0) + running.get(action, 0)
        if not tries:
            return action
        arms.append((action, total / count if count else scores.total / max(1, search.columns.size), tries))
        all_tries += tries
    bonus = weight * sqrt(log(all_tries))
    best, best_value = actions[0], -inf
    for action, mean, tries in arms:
        value = mean + bonus / sqrt(tries)
        if value > best_value:
            best, best_value = action, value
    return best
