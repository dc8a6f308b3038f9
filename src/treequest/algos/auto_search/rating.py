"""What each possible call is worth for its price, and drawing one."""

from collections.abc import Callable, Sequence
from math import exp, inf, log, log1p, sqrt
from typing import NamedTuple

from treequest.algos.auto_search.evidence import Evidence
from treequest.algos.auto_search.model import BONUS, GAIN, SIZE, TARGET, Model, distance, dot, unit
from treequest.bayes.effects import Effect, chance, total

# A call takes time and uses up a budget, so none is free. These are shares of the most expensive action's price.
LEAST_TOLL, MOST_TOLL = 0.002, 0.1
HORIZON = 16  # unless it is told otherwise, a search is taken to go on for as long again, and this many calls

TERMS = (
    "the chance of a gain", "the weight of its size", "the weight for being behind",
    "the weight of reaching the target", "the weight for price", "the weight for failures",
    "the weight of exploring",
)  # fmt: skip


class Left(NamedTuple):
    """What one problem may expect to spend."""

    calls: float = inf
    cost: float = inf


class Forecast:
    """What a node or an action adds to each prediction and to the rating."""

    __slots__ = ("bonus", "gain", "gain_variance", "price", "reliability", "size", "target", "target_variance")

    def __init__(
        self, weights: list[list[float]], features: list[float], effects: Sequence[Effect], has_target: bool
    ) -> None:
        self.gain, self.gain_variance = total(effects, GAIN, dot(weights[GAIN], features))
        self.size = total(effects, SIZE, dot(weights[SIZE], features))[0]
        self.target = self.target_variance = 0.0
        if has_target:
            self.target, self.target_variance = total(effects, TARGET, dot(weights[TARGET], features))
        self.bonus = dot(weights[BONUS], features)
        self.price = self.reliability = 0.0


class Ratings:
    """The logarithm of the worth, over the price, of each call that a problem could get next.

    Actions are rated once for drafting and once for refining, so the work grows with nodes plus actions.
    """

    def __init__(self, model: Model, evidence: Evidence, actions: Sequence[str], left: Left) -> None:
        self.model, self.evidence, self.actions = model, evidence, actions
        self._choosing = choosing = model.priors.choosing
        self._problem = model.describe_problem(evidence)
        self._has_target = evidence.target < inf
        self._unit = unit(evidence)
        mean_price = (min(model.lowest_price, model.highest_price) + model.highest_price) / 2
        calls_left = min(left.calls, left.cost / mean_price) if mean_price else left.calls
        self._ending = log(min(1.0, max(1.0, calls_left) / (evidence.calls + HORIZON)))
        self._age = log1p(evidence.calls / HORIZON)
        allowance = left.cost / max(1.0, left.calls) if left.cost < inf else inf
        self._toll = max(LEAST_TOLL * model.highest_price, MOST_TOLL * min(model.highest_price, allowance)) or 1.0
        self._on_node: dict[int, int] = {}
        self._on_action: dict[str, int] = {}
        for (node, action), count in evidence.running.items():
            self._on_node[node] = self._on_node.get(node, 0) + count
            self._on_action[action] = self._on_action.get(action, 0) + count
        self._temperature = exp(choosing.log_temperature)

        self.nodes = evidence.shortlist()
        self.forecasts = [self.forecast_node(node) for node in self.nodes]
        # Nodes are compared under one action, and then the actions on the best of them.
        self.by_node = [0.0] * len(self.nodes)
        self._by_action: dict[bool, list[float]] = {}
        first_edit = 0 if evidence.has_start else 1
        for is_draft, places in ((True, range(first_edit)), (False, range(first_edit, len(self.nodes)))):
            if places:
                self._rate_job(is_draft, places)
        self.best = max(self.by_node) + choosing.running_on_problem * log1p(sum(self._on_node.values()))

    def _rate_job(self, is_draft: bool, places: range) -> None:
        actions = [self.forecast_action(action, is_draft) for action in self.actions]
        usual = max(actions, key=lambda action: action.gain + action.bonus + action.price + action.reliability)
        ratings = [self.rate(self.nodes[at], self.forecasts[at], usual) for at in places]
        top = max(ratings)
        at = places[ratings.index(top)]
        by_action = [top if each is usual else self.rate(self.nodes[at], self.forecasts[at], each) for each in actions]
        self._by_action[is_draft] = by_action
        advantage = max(by_action) - top
        self.by_node[places.start : places.stop] = [rating + advantage for rating in ratings]

    def forecast_node(self, node: int) -> Forecast:
        evidence, choosing = self.evidence, self._choosing
        features, effects = self.model.describe_node(evidence, node, self._problem)
        forecast = Forecast(self.model.priors.weights, features, effects, self._has_target)
        running = log1p(self._on_node.get(node, 0))
        forecast.reliability = 2 * evidence.node(node).reliability.log_chance(evidence.calls)
        if self.evidence.is_draft(node):
            forecast.bonus += choosing.running_drafts * running
            forecast.bonus += choosing.draft_by_ending * self._ending + choosing.draft_by_calls * self._age
        else:
            forecast.bonus += choosing.running_on_node * running
            forecast.bonus += choosing.lineage_optimism * sqrt(effects[0].variance[GAIN])
        return forecast

    def forecast_action(self, action: str, is_draft: bool) -> Forecast:
        model, evidence, choosing = self.model, self.evidence, self._choosing
        features, effects = model.describe_action(evidence, action, is_draft)
        forecast = Forecast(model.priors.action_weights, features, effects, self._has_target)
        here, job_here, overall, job_overall, _ = effects
        forecast.bonus += (
            choosing.action_optimism * sqrt(here.variance[GAIN] + job_here.variance[GAIN])
            + choosing.overall_optimism * sqrt(overall.variance[GAIN] + job_overall.variance[GAIN])
            + choosing.running_on_action * log1p(self._on_action.get(action, 0))
        )
        forecast.reliability = model.log_reliability(evidence, action, is_draft)
        forecast.price = -choosing.price_power * log(model.price(evidence, action, is_draft) + self._toll)
        return forecast

    def rate(self, node: int, of_node: Forecast, of_action: Forecast) -> float:
        return sum(self.terms(node, of_node, of_action))

    def terms(self, node: int, of_node: Forecast, of_action: Forecast) -> tuple[float, ...]:
        """The logarithm of each of `TERMS`."""
        evidence, choosing, is_draft = self.evidence, self._choosing, self.evidence.is_draft(node)
        log_gain = log(chance(of_node.gain + of_action.gain, of_node.gain_variance + of_action.gain_variance))
        log_size = of_node.size + of_action.size
        size = choosing.size_power * log_size + choosing.room_power * self._problem[-1]
        catching_up = reaching = 0.0
        behind = distance(evidence.best, evidence.node(node).lineage.best, self._unit)
        if behind:
            # A gain in a lineage that is behind counts for as much as the lineage is likely to catch up.
            reach = log_size + (choosing.draft_reach if is_draft else choosing.edit_reach)
            reach += choosing.reach_by_chance * log_gain
            reach += choosing.reach_by_calls * self._age + choosing.reach_by_ending * self._ending
            discount = choosing.draft_discount if is_draft else choosing.edit_discount
            catching_up = -discount * _softplus(log(behind) - reach)
        if self._has_target:
            target = chance(of_node.target + of_action.target, of_node.target_variance + of_action.target_variance)
            reaching = _softplus(log(target) + choosing.target_worth - log_gain - size - catching_up)
        reliability, bonus = of_node.reliability + of_action.reliability, of_node.bonus + of_action.bonus
        return log_gain, size, catching_up, reaching, of_action.price, reliability, bonus

    def node_chances(self) -> list[float]:
        return self._chances(self.by_node)

    def action_chances(self, node: int) -> list[float]:
        return self._chances(self._by_action[self.evidence.is_draft(node)])

    def draw(self, uniform: Callable[[], float]) -> tuple[int, str]:
        node = self.nodes[_draw(self.node_chances(), uniform())]
        return node, self.actions[_draw(self.action_chances(node), uniform())]

    def _chances(self, ratings: list[float]) -> list[float]:
        top = max(ratings)
        weights = [exp((rating - top) / self._temperature) for rating in ratings]
        whole = sum(weights)
        return [weight / whole for weight in weights]


def _softplus(x: float) -> float:
    return max(x, 0.0) + log1p(exp(-abs(x)))


def _draw(chances: list[float], uniform: float) -> int:
    for at, share in enumerate(chances):
        uniform -= share
        if uniform < 0:
            return at
    return chances.index(max(chances))  # by rounding
