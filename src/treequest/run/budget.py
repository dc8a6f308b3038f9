"""Slots, calls and money: what was spent, and what is reserved for the work in flight."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from treequest.run.prices import Price

# The first calls to end are the cheap ones. So a price is raised until it rests on many more calls than this, and a
# call that is still running is reserved what its time so far has cost others, times this and its age in usual calls.
CAUTION = 32
ACCRUAL = 4
WIDEST_PRICE_RATIO = 500  # between a model that has not answered yet and the most expensive that has
MIXED_UNITS = (
    "costs in money and in tokens cannot be added up. "
    "Give prices to every Chat, prices=(0, 0) to a free one, or to none"
)
ROUNDING = 1e-9  # costs such as 0.1 do not add up exactly


class Route(NamedTuple):
    """A kind of call. Those of one action have one price and one breaker; those to one server, one rate limit."""

    action: str
    server: str
    is_evaluation: bool = False  # then it is no part of the budget of calls


@dataclass(slots=True)
class _Unpaid:
    """The live reservations' part in one route."""

    samples: int = 0
    starts: float = 0.0  # summed over the samples
    start_squares: float = 0.0

    def add(self, samples: int, start: float) -> None:
        self.samples += samples
        self.starts += samples * start
        self.start_squares += samples * start * start

    def age_squares(self, now: float) -> float:
        return max(0.0, self.samples * now * now - 2 * now * self.starts + self.start_squares)


class RunBudget:
    """Costs are in one `unit`: the one declared, or else that of the first call to work."""

    def __init__(
        self, concurrency: int, max_calls: float, max_cost: float, unit: str | None, on_release: Callable[[], object]
    ) -> None:
        self.concurrency = concurrency
        self.max_calls = max_calls
        self.max_cost = max_cost
        self.unit = unit
        self.calls = 0
        self.spent = 0.0
        self.prices: dict[Route, Price] = {}
        self.live: set[Reservation] = set()
        self._unpaid: defaultdict[Route, _Unpaid] = defaultdict(_Unpaid)
        self.highest_cost = 0.0
        self._origin = 0.0  # of the times that are squared, which would otherwise lose their precision
        self._on_release = on_release

    def reserve(self, routes: Iterable[Route], now: float, samples: int = 1) -> "Reservation":
        """A slot, and the money for one attempt on each route. Check first that there is room."""
        self._origin = self._origin if self.live else now
        return Reservation(self, list(routes), now - self._origin, samples)

    @property
    def has_slot(self) -> bool:
        return len(self.live) < self.concurrency

    @property
    def left(self) -> float:
        return self.max_cost * (1 - ROUNDING) - self.spent

    def unreserved(self, now: float) -> float:
        left = self.left
        for route, unpaid in self._unpaid.items() if left < math.inf else ():
            left -= unpaid.samples * self.cautious_price(route)
            if (price := self.prices.get(route)) and (rate := price.per_second):
                left -= ACCRUAL * rate * unpaid.age_squares(now - self._origin) / price.seconds
        return left

    def price(self, route: Route) -> float | None:
        price = self.prices.get(route)
        return None if price is None else price.cost

    def cautious_price(self, route: Route) -> float:
        price = self.prices.get(route)
        if price is None:
            return min(self.max_cost / 2, WIDEST_PRICE_RATIO * self.highest_cost or math.inf)
        return price.cost * (1 + CAUTION / price.samples)

    def is_waiting_for_price(self, route: Route) -> bool:
        """Under a limit, a call of unknown price goes alone: it might cost it all."""
        if self.max_cost == math.inf or route in self.prices:
            return False
        if self.highest_cost:
            return route in self._unpaid
        return any(other not in self.prices for other in self._unpaid)

    def learn(self, route: Route, cost: float, seconds: float, samples: int = 1) -> None:
        (self.prices.get(route) or self.prices.setdefault(route, Price())).add(cost, seconds, samples)
        self.highest_cost = max(self.highest_cost, cost / samples)

    def cost_of(self, charges: Mapping[str, float], stated: float | None = None) -> float:
        """The larger of what a call charged and what it returned."""
        return max(charges.get(self.unit or "money", 0.0), stated or 0.0)

    def presumed_cost(
        self, route: Route, seconds: float, charges: Mapping[str, float], bounds: Mapping[str, float]
    ) -> float | None:
        """Of a call that has not reported: what others that ran as long cost, within the most that it said it might."""
        price, bound = self.prices.get(route), bounds.get(self.unit or "money")
        known = [cost for cost in (price.after(seconds) if price else None, bound) if cost is not None]
        return max(self.cost_of(charges), min(known, default=0.0)) if known or charges else None


class Reservation:
    """A slot with its money, until its block ends. All that counts work in flight is a set of these."""

    __slots__ = ("_budget", "_groups", "_routes", "_started", "samples")

    def __init__(self, budget: RunBudget, routes: list[Route], now: float, samples: int) -> None:
        self.samples, self._started = samples, now
        self._budget, self._routes = budget, routes
        self._groups: list[set[Reservation]] = []
        self.join(budget.live)
        budget.calls += not routes[0].is_evaluation
        for route in routes:
            budget._unpaid[route].add(samples, now)

    def join(self, group: set["Reservation"]) -> None:
        """Count in this set too, at most until the block ends."""
        group.add(self)
        self._groups.append(group)

    def settle(self, route: Route) -> None:
        """Free the money for a route whose cost is now known."""
        if route in self._routes:
            self._routes.remove(route)
            unpaid = self._budget._unpaid[route]
            unpaid.add(-self.samples, self._started)
            if not unpaid.samples:
                del self._budget._unpaid[route]

    def refund_call(self) -> None:
        self._budget.calls -= 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._routes:
            self.settle(self._routes[0])
        for group in self._groups:
            group.discard(self)
        self._budget._on_release()
