"""What each possible call is worth for its price, and drawing one."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import accumulate
from math import exp, inf, log, log1p, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import Evidence
from treequest.algos.auto_search.model import GAIN, Model
from treequest.algos.auto_search.prices import Remaining
from treequest.bayes.regression import Effect, chance
from treequest.state import ROOT

Forecast: TypeAlias = tuple[float, float, float, float, float]

_NODE, _ACTION = len(features.OF_PROBLEM), -len(features.OF_ACTION)


class Ratings:
    """The logarithm of the worth, over the price, of each call that a problem could get next.

    Actions are compared on one node, and nodes under the best action, so the work grows with their sum.
    """

    def __init__(self, model: Model, evidence: Evidence, actions: Sequence[str], left: Remaining) -> None:
        self.model, self.evidence, self.actions = model, evidence, actions
        self._rule = rule = model.priors.rule
        self._log_distance = model.log_distance(evidence.to_target)
        self._age = log1p(min(evidence.size, 128) / 16)
        ease = log(4 * (model.solved_at_once + 0.5) / (model.problems + 2))
        self._target_worth = exp(2 * rule.target_bonus + 2 * rule.target_by_ease * ease) if evidence.target < inf else 0.0
        self._call_price = model.prices.of_a_call(left, evidence.size)
        self._running: dict[int | str, int] = {}  # by node and by action
        for expansion, count in evidence.running.items():
            for part in expansion:
                self._running[part] = self._running.get(part, 0) + count

        self.nodes = [ROOT] * (not evidence.has_start) + evidence.shortlist()
        self._by_node: list[float] = []
        self._by_action: dict[bool, list[float]] = {}
        of_nodes, drafts = self._forecast_nodes(), int(not evidence.has_start)
        self._size = of_nodes[min(drafts, len(of_nodes) - 1)][2]
        for is_draft, of_role in (True, of_nodes[:drafts]), (False, of_nodes[drafts:]):
            if of_role:
                of_actions = self._forecast_actions(is_draft)
                self._by_action[is_draft] = ratings = [self._rate(of_role[0], each) for each in of_actions]
                best = max(ratings)
                of_action = of_actions[ratings.index(best)]
                self._by_node += [best] + [self._rate(each, of_action) for each in of_role[1:]]
        self.best = max(self._by_node) - rule.running_on_problem * 2 * log1p(sum(evidence.running.values()))

    def _forecast_nodes(self):
        evidence, rule, nodes, rows, parts = self.evidence, self._rule, self.evidence.nodes, [], []
        shared = features.of_problem(evidence, self._log_distance)
        for node in self.nodes:
            bar = nodes[evidence.to_beat(node)].score
            gap, is_draft = evidence.distance(evidence.best, bar), evidence.is_draft(node)
            rows.append(shared + features.of_node(evidence, node, bar, gap))
            bonus = rule.distance_power * self._log_distance
            if is_draft:
                bonus += rule.draft_bonus + rule.draft_by_calls * (self._age - 1)
            else:
                bonus -= rule.gap_cost * gap
            always = -rule.running_on_node * log1p(self._running[node]) if node in self._running else 0.0
            if not is_draft and nodes[node].score < evidence.best:
                always -= rule.behind + 2 * rule.behind_start * evidence.has_start
            if node in evidence.reliability:
                always += 2 * evidence.reliability[node].log_chance(evidence.size)
            parts.append((always, bonus, gap, is_draft))
        means = np.array(rows, dtype=float).dot(self.model.regression.mean[:, :_ACTION].T).tolist()
        return [
            _sum(mean, evidence.effects(node)) + part
            for node, mean, part in zip(self.nodes, means, parts, strict=True)
        ]

    def _forecast_actions(self, is_draft: bool):
        model, evidence, rule, forecasts = self.model, self.evidence, self._rule, []
        optimism = 2 * rule.optimism + 0.5 * rule.optimism_by_problems * log(model.problems or 1)
        rows = [features.of_action(evidence, evidence.actions[action], is_draft) for action in self.actions]
        means = np.array(rows).dot(model.regression.mean[:, _ACTION:].T).tolist()
        for action, mean in zip(self.actions, means, strict=True):
            role = action, is_draft
            overall, in_role = model.by_action[action], model.by_role[role]
            price = model.prices.usual(*role) * evidence.price_factor.value + self._call_price
            always = optimism / sqrt(1 + model.tries.get(role, 0)) - log(price)
            if action in self._running:
                always -= rule.running_on_action * log1p(self._running[action])
            if role in model.reliability:
                always += model.reliability[role].log_chance(model.answers)
            if role in evidence.reliability:
                always += evidence.reliability[role].log_chance(evidence.size)
            forecasts.append((*_sum(mean, (evidence.actions[action].effect, overall, in_role)), always))
        return forecasts

    def _rate(self, of_node, of_action) -> float:
        gain, gain_variance, size, target, target_variance, always, bonus, gap, is_draft = of_node
        rule = self._rule
        gain = log(chance(gain + of_action[0], gain_variance + of_action[1]))
        worth = gain + rule.size_power * (size - self._size) + self._size + bonus + of_action[2]
        size += of_action[2]
        if gap:
            reach = size + (rule.draft_reach if is_draft else rule.reach)
            reach += rule.reach_by_chance * 0.5 * (gain + 1.5) + rule.reach_by_calls * (self._age - 1)
            worth -= (rule.draft_gap_power if is_draft else rule.gap_power) * log1p(gap * exp(-reach))
        if self._target_worth:
            worth = log(exp(worth) + self._target_worth * chance(target + of_action[3], target_variance + of_action[4]))
        return worth + always + of_action[5]

    def node_chances(self) -> list[float]:
        return self._chances(self._by_node)

    def action_chances(self, node: int) -> list[float]:
        return self._chances(self._by_action[self.evidence.is_draft(node)])

    def draw(self, uniform: Callable[[], float]) -> tuple[int, str]:
        node = self.nodes[_draw(self.node_chances(), uniform())]
        return node, self.actions[_draw(self.action_chances(node), uniform()) if len(self.actions) > 1 else 0]

    def _chances(self, ratings: list[float]) -> list[float]:
        top, temperature = max(ratings), exp(self._rule.log_temperature)
        weights = [exp((rating - top) / temperature) for rating in ratings]
        whole = sum(weights)
        return [weight / whole for weight in weights]


def _sum(means: list[float], effects: tuple[Effect, ...]) -> Forecast:
    gain, size, target = means
    gain_variance = target_variance = 0.0
    for effect in effects:
        mean, variance = effect.mean, effect.variance
        gain, size, target = gain + mean[0], size + mean[1], target + mean[2]
        gain_variance, target_variance = gain_variance + variance[0], target_variance + variance[2]
    return gain, gain_variance, size, target, target_variance


def _draw(chances: list[float], uniform: float) -> int:
    ends = list(accumulate(chances))
    return bisect(ends, uniform * ends[-1], hi=len(ends) - 1)
