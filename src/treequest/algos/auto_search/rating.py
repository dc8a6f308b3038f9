"""What each possible call is worth for its price, and drawing one."""

from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from math import exp, inf, log, log1p
from typing import NamedTuple

from treequest.algos.auto_search import features
from treequest.algos.auto_search.evidence import Evidence
from treequest.algos.auto_search.features import HORIZON
from treequest.algos.auto_search.model import GAIN, SIZE, TARGET, Model
from treequest.bayes.regression import Effect, chance

LEAST_TOLL, USUAL_TOLL, MOST_TOLL = 0.002, 0.1, 0.5
MOST_AGE = 128  # calls: few fitted searches were longer, and the trend against drafts must not run on
TRUST, TRUST_CALLS = 8.0, 60  # in a leader whose score is an estimate, and the stall that uses it up

TERMS = (
    "the chance of a gain",
    "the weight of its size",
    "the weight of later gains",
    "the weight of reaching the target",
    "the weight for price",
    "the weight for failures",
    "the weight for what is untried or running",
)


class Remaining(NamedTuple):
    """What one problem may expect to spend."""

    calls: float = inf
    cost: float = inf


class Forecast:
    """What a node, or an action, adds to each prediction and to the rating."""

    __slots__ = ("bonus", "failures", "gain", "gain_variance", "novelty", "price", "size", "target", "target_variance")

    def __init__(self, means: list[float], effects: Iterable[Effect], failures: float, novelty: float) -> None:
        gain, size, target, self.bonus = means
        gain_variance = target_variance = 0.0
        for effect in effects:
            mean, variance = effect.mean, effect.variance
            gain, size, target = gain + mean[GAIN], size + mean[SIZE], target + mean[TARGET]
            gain_variance, target_variance = gain_variance + variance[GAIN], target_variance + variance[TARGET]
        self.gain, self.size, self.target = gain, size, target
        self.gain_variance, self.target_variance = gain_variance, target_variance
        self.failures, self.novelty, self.price = failures, novelty, 0.0


class Ratings:
    """The logarithm of the worth, over the price, of each call that a problem could get next.

    Nodes are compared under one action, and actions on the best node, so the work grows with their sum.
    """

    def __init__(self, model: Model, evidence: Evidence, actions: Sequence[str], left: Remaining) -> None:
        self.model, self.evidence, self.actions = model, evidence, actions
        self._choosing, prices = model.priors.choosing, model.prices
        self._way_beside_others = model.way_beside_others(evidence)
        ease = log(4 * (model.solved_at_once + 0.5) / (model.problems + 3))
        self._target_worth = self._choosing.target_worth + self._choosing.target_by_ease * ease
        self._target_worth += self._choosing.target_by_way * self._way_beside_others
        calls_left = min(left.calls, 2 * left.cost / (prices.lowest + prices.highest) if prices.highest else inf)
        self._ending = log(min(1.0, max(1.0, calls_left) / (evidence.calls + HORIZON)))
        self._age = log1p(min(evidence.calls, MOST_AGE) / HORIZON)
        self._toll = prices.highest * _toll(left, evidence.calls, prices.highest) if prices.highest else 1.0
        self._running: dict[int | str, int] = {}  # by node and by action
        for expansion, count in evidence.running.items():
            for part in expansion:
                self._running[part] = self._running.get(part, 0) + count

        self.nodes = evidence.shortlist()
        self._by_node: list[float] = []
        self._by_action: dict[bool, list[float]] = {}
        forecasts, drafts = self.forecast_nodes(), int(not evidence.has_start)
        for nodes, of_nodes in (self.nodes[:drafts], forecasts[:drafts]), (self.nodes[drafts:], forecasts[drafts:]):
            if nodes:
                self._rate_role(nodes, of_nodes)
        self.best = max(self._by_node) + self._choosing.running_on_problem * log1p(sum(evidence.running.values()))

    def _rate_role(self, nodes: list[int], of_nodes: list[Forecast]) -> None:
        """Drafting, or refining."""
        is_draft = self.evidence.is_draft(nodes[0])
        of_actions = self.forecast_actions(is_draft)
        likely = max(of_actions, key=lambda each: each.gain + each.bonus + each.price + each.failures + each.novelty)
        ratings = [sum(self.terms(node, of_node, likely)) for node, of_node in zip(nodes, of_nodes, strict=True)]
        top = max(ratings)
        at = ratings.index(top)
        by_action = [top if each is likely else sum(self.terms(nodes[at], of_nodes[at], each)) for each in of_actions]
        advantage = max(by_action) - top
        self._by_node += [rating + advantage for rating in ratings]
        self._by_action[is_draft] = by_action

    def forecast_nodes(self) -> list[Forecast]:
        evidence, choosing, forecasts = self.evidence, self._choosing, []
        rows = [[*features.of_node(evidence, node, self._way_beside_others).values()] for node in self.nodes]
        for node, means in zip(self.nodes, self.model.weigh(rows, first=0), strict=True):
            is_draft, running = evidence.is_draft(node), log1p(self._running.get(node, 0))
            forecast = Forecast(
                means,
                evidence.effects(node),
                failures=2 * evidence.node(node).reliability.log_chance(len(evidence.nodes)),
                novelty=running * (choosing.running_drafts if is_draft else choosing.running_on_node),
            )
            if is_draft:
                forecast.bonus += choosing.draft_by_ending * self._ending + choosing.draft_by_calls * self._age
            elif evidence.is_noisy and evidence.has_start and evidence.node(node).score < evidence.best:
                # Second looks have already weighed the leader against its rivals, so hedging only splits the gains.
                forecast.bonus -= TRUST * max(0.0, 1 - evidence.stall / TRUST_CALLS)
            forecasts.append(forecast)
        return forecasts

    def forecast_actions(self, is_draft: bool) -> list[Forecast]:
        model, evidence, choosing, forecasts = self.model, self.evidence, self._choosing, []
        records = [evidence.actions.get(action, model.untried) for action in self.actions]
        rows = [[*features.of_action(evidence, here, is_draft).values()] for here in records]
        all_means = model.weigh(rows, first=model.priors.mean.shape[1] - len(rows[0]))
        for action, here, means in zip(self.actions, records, all_means, strict=True):
            effect, failures, novelty, price = model.overall(action, is_draft)
            role = here.roles[is_draft]
            if role.reliability.failures:
                failures += role.reliability.log_chance(len(evidence.nodes))
            if action in self._running:
                novelty += choosing.running_on_action * log1p(self._running[action])
            forecast = Forecast(means, (here.effect, role.effect, effect), failures, novelty)
            forecast.price = -choosing.price_power * log(price * evidence.price_factor.value + self._toll)
            forecasts.append(forecast)
        return forecasts

    def terms(self, node: int, of_node: Forecast, of_action: Forecast) -> tuple[float, ...]:
        """The logarithm of each of `TERMS`."""
        evidence, choosing, is_draft = self.evidence, self._choosing, self.evidence.is_draft(node)
        gain = log(chance(of_node.gain + of_action.gain, of_node.gain_variance + of_action.gain_variance))
        log_size = of_node.size + of_action.size
        size, later, reaching = choosing.size_power * log_size, of_node.bonus + of_action.bonus, 0.0
        if behind := evidence.distance(evidence.best, evidence.node(node).lineage.best):
            # A gain in a lineage that is behind counts for as much as the lineage is likely to catch up.
            reach = log_size + (choosing.draft_reach if is_draft else choosing.edit_reach)
            reach += choosing.reach_by_chance * gain
            reach += choosing.reach_by_calls * self._age + choosing.reach_by_ending * self._ending
            power = choosing.draft_discount if is_draft else choosing.edit_discount
            later -= min(power * _softplus(log(behind) - reach), choosing.most_discount)
        if evidence.target < inf:
            worth = log(chance(of_node.target + of_action.target, of_node.target_variance + of_action.target_variance))
            worth += self._target_worth + choosing.target_draft * is_draft
            reaching = _softplus(worth - gain - size - later)
        failures, novelty = of_node.failures + of_action.failures, of_node.novelty + of_action.novelty
        return gain, size, later, reaching, of_action.price, failures, novelty

    def node_chances(self) -> list[float]:
        return self._chances(self._by_node)

    def action_chances(self, node: int) -> list[float]:
        return self._chances(self._by_action[self.evidence.is_draft(node)])

    def draw(self, uniform: Callable[[], float]) -> tuple[int, str]:
        node = self.nodes[_draw(self.node_chances(), uniform())]
        return node, self.actions[_draw(self.action_chances(node), uniform())]

    def _chances(self, ratings: list[float]) -> list[float]:
        top, temperature = max(ratings), exp(self._choosing.log_temperature)
        weights = [exp((rating - top) / temperature) for rating in ratings]
        whole = sum(weights)
        return [weight / whole for weight in weights]


def _toll(left: Remaining, calls_made: int, highest_price: float) -> float:
    """What a call costs besides money, as a share of the highest price: the more, the less money is what binds."""
    if left.calls == left.cost == inf:
        return USUAL_TOLL
    # The calls made count too, or it would end by spending what is left on an action that is no better.
    affordable = min(1.0, left.cost / max(1.0, left.calls + calls_made) / highest_price)
    return min(MOST_TOLL, max(LEAST_TOLL, affordable * affordable))


def _softplus(x: float) -> float:
    return x + log1p(exp(-x)) if x > 0 else log1p(exp(x))


def _draw(chances: list[float], uniform: float) -> int:
    ends = list(accumulate(chances))
    return bisect(ends, uniform * ends[-1], hi=len(ends) - 1)
