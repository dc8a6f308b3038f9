"""What each possible call is worth for its price, and drawing one."""

from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from math import exp, inf, log, log1p, sqrt

import numpy as np

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import Evidence
from treequest.algos.auto_search.model import GAIN, SIZE, TARGET, Model
from treequest.algos.auto_search.prices import Remaining
from treequest.bayes.regression import Effect, chance
from treequest.state import ROOT

TEMPERATURE = 0.25  # an option that is worth half as much is drawn a sixteenth as often
PATIENCE, SMALL_PROGRESS = 32, 0.1  # a stall is so many calls, the later half of which gained less than this distance
FEW_CALLS = 16  # with fewer left, a draft loses its bonus
USUAL_DRAFTS = 8  # after so many, the bonus is just `draft_bonus`
GAP_POWER = 3  # how fast an edit's gain loses worth with the gap that it leaves to the best answer; 1 in a stall
RUNNING_POWER = 0.5  # only the best of several like calls in flight counts, so each further one adds less
MAX_MISSES = 128  # past so many, an action yields to the others whatever their prices, so that none is starved

_ACTION = -len(features.OF_ACTION)


class Forecast:
    """What a node, or an action, adds to each prediction, and to the rating."""

    __slots__ = ("bonus", "gain", "gain_variance", "gap", "size", "target", "target_variance")

    def __init__(self, means: list[float], effects: Iterable[Effect], bonus: float, gap: float = 0.0) -> None:
        gain, size, target = means
        gain_variance = target_variance = 0.0
        for effect in effects:
            mean, variance = effect.mean, effect.variance
            gain, size, target = gain + mean[GAIN], size + mean[SIZE], target + mean[TARGET]
            gain_variance, target_variance = gain_variance + variance[GAIN], target_variance + variance[TARGET]
        self.gain, self.size, self.target = gain, size, target
        self.gain_variance, self.target_variance = gain_variance, target_variance
        self.bonus, self.gap = bonus, gap

    def chance_of_gain(self, other: "Forecast") -> float:
        return chance(self.gain + other.gain, self.gain_variance + other.gain_variance)

    def chance_of_target(self, other: "Forecast") -> float:
        return chance(self.target + other.target, self.target_variance + other.target_variance)


class Ratings:
    """The logarithm of the worth, over the price, of each call that a problem could get next.

    Actions are compared on one node, and nodes under the best action, so the work grows with their sum.
    """

    def __init__(self, model: Model, evidence: Evidence, actions: Sequence[str], left: Remaining) -> None:
        self.model, self.evidence, self.actions = model, evidence, actions
        self._rule = rule = model.priors.rule
        self._log_distance = model.log_distance(evidence.to_target)
        # The fitted way of choosing a node gains fast, but can be stuck. In a stall it fades to the neutral one.
        trust = 1 / (1 + (evidence.size / PATIENCE) ** 2 / (1 + (evidence.progress() / SMALL_PROGRESS) ** 2))
        self._gap_power = 1 + trust * (GAP_POWER - 1)
        self._behind = rule.behind * ((1 + trust) / 2 if evidence.has_start else trust)
        # What a draft is worth besides its score takes later calls to collect.
        bonus = rule.draft_bonus - rule.draft_fade * log((1 + len(evidence.nodes[ROOT].children)) / USUAL_DRAFTS)
        self._draft_bonus = trust * bonus * min(1.0, model.prices.calls_left(left) / FEW_CALLS)
        ease = log((model.solved_at_once + 0.5) / (model.problems + 2) * 4)  # 0 before any problem
        self._target_worth = exp(rule.target_bonus + rule.target_by_ease * ease) if evidence.target < inf else 0.0
        scarcity = model.prices.scarcity_of_calls(left, evidence.size)
        self._call_price = model.prices.of_a_call(scarcity)
        # What a try shows is worth more with more problems; but where money is the limit, a try may cost too much.
        self._optimism = rule.optimism * log1p(model.problems) * scarcity
        self.running: dict[int | str, int] = {}  # by node and by action
        for expansion, count in evidence.running.items():
            for part in expansion:
                self.running[part] = self.running.get(part, 0) + count

        drafts = int(not evidence.has_start)
        self.nodes = [ROOT] * drafts + evidence.shortlist()
        self.of_nodes = self._forecast_nodes()
        self.of_actions: dict[bool, list[Forecast]] = {}  # by whether they draft
        self._by_node: list[float] = []
        self._by_action: dict[bool, list[float]] = {}
        means = np.array([features.of_action(evidence.actions[action]) for action in actions])
        means = means.dot(model.regression.mean[:, _ACTION:].T).tolist()
        for is_draft, of_nodes in (True, self.of_nodes[:drafts]), (False, self.of_nodes[drafts:]):
            if of_nodes:
                self.of_actions[is_draft] = of_actions = self._forecast_actions(means, is_draft)
                self._by_action[is_draft] = ratings = [self._rate(of_nodes[0], each, is_draft) for each in of_actions]
                of_action = of_actions[ratings.index(best := max(ratings))]
                self._by_node += [best] + [self._rate(each, of_action, is_draft) for each in of_nodes[1:]]
        self.best = max(self._by_node) - rule.running_on_problem * log1p(sum(evidence.running.values()))

    def _forecast_nodes(self) -> list[Forecast]:
        evidence, rows, parts = self.evidence, [], []
        shared = features.of_problem(evidence, self._log_distance)
        for node in self.nodes:
            to_beat = evidence.nodes[evidence.to_beat(node)].score
            gap = evidence.distance(evidence.best, to_beat)
            rows.append(shared + features.of_node(evidence, node, to_beat, gap))
            bonus = -self._behind if evidence.nodes[node].score < evidence.best and not evidence.is_draft(node) else 0.0
            if node in self.running:
                bonus -= RUNNING_POWER * log1p(self.running[node])
            if node in evidence.reliability:
                bonus += 2 * evidence.reliability[node].log_chance(evidence.size)  # an action's counts twice too
            parts.append((evidence.effects(node), bonus, gap))
        means = np.array(rows).dot(self.model.regression.mean[:, :_ACTION].T).tolist()
        return [Forecast(mean, *part) for mean, part in zip(means, parts, strict=True)]

    def _forecast_actions(self, means: list[list[float]], is_draft: bool) -> list[Forecast]:
        model, evidence, rule, forecasts = self.model, self.evidence, self._rule, []
        for action, mean in zip(self.actions, means, strict=True):
            overall, own = model.roles[action, is_draft], evidence.actions[action]
            price = model.prices.usual(action, is_draft) * evidence.price_factor.value + self._call_price
            bonus = self._optimism / sqrt(1 + overall.calls) - log(price)
            misses = (1 + own.answers) / (1 + own.records)
            bonus -= rule.misses_power * log(misses) + misses / MAX_MISSES
            if action in self.running:
                bonus -= RUNNING_POWER * log1p(self.running[action])
            if overall.reliability.failures:
                bonus += overall.reliability.log_chance(model.answers)
                if here := evidence.reliability.get((action, is_draft)):
                    bonus += here.log_chance(evidence.size)
            forecasts.append(Forecast(mean, (own.effect, *overall.effects), bonus))
        return forecasts

    def _rate(self, node: Forecast, action: Forecast, is_draft: bool) -> float:
        rule = self._rule
        worth = log(node.chance_of_gain(action)) + node.size + action.size + rule.distance_power * self._log_distance
        if is_draft:
            worth += self._draft_bonus
        if node.gap:
            power = rule.draft_gap_power if is_draft else self._gap_power
            worth -= power * log1p(node.gap / exp(node.size + action.size))
        if self._target_worth:
            worth = log(exp(worth) + self._target_worth * node.chance_of_target(action))
        return worth + node.bonus + action.bonus

    def node_chances(self) -> list[float]:
        return self._chances(self._by_node)

    def action_chances(self, node: int) -> list[float]:
        return self._chances(self._by_action[self.evidence.is_draft(node)])

    def draw(self, uniform: Callable[[], float]) -> tuple[int, str]:
        node = self.nodes[_draw(self.node_chances(), uniform())]
        return node, self.actions[_draw(self.action_chances(node), uniform()) if len(self.actions) > 1 else 0]

    def _chances(self, ratings: list[float]) -> list[float]:
        top = max(ratings)
        weights = [exp((rating - top) / TEMPERATURE) for rating in ratings]
        whole = sum(weights)
        return [weight / whole for weight in weights]


def _draw(chances: list[float], uniform: float) -> int:
    ends = list(accumulate(chances))
    return bisect(ends, uniform * ends[-1], hi=len(ends) - 1)
