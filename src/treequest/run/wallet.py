"""Money: what was spent, and what is reserved for the calls in flight."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

# The first calls to end are the cheap ones, so a price counts this many times over until it rests on many calls.
CAUTION = 24
WIDEST_PRICE_RATIO = 500  # between a model that has not answered yet and the most expensive that has
ROUNDING = 1e-9  # costs such as 0.1 do not add up exactly


@dataclass(slots=True)
class _Price:
    samples: int = 0
    total: float = 0.0
    squares: float = 0.0

    @property
    def in_flight(self) -> float:
        """The mean cost of a call that is under way. Expensive calls take longer, so they weigh more."""
        return self.squares / self.total if self.total else 0.0


class Wallet:
    """Prices are learnt for each route. Costs are in one unit: the first that is seen, unless it is known before."""

    def __init__(self, limit: float, unit: str | None) -> None:
        self.limit = limit
        self.unit = unit
        self.spent = 0.0
        self.in_flight: Counter[Hashable] = Counter()
        self._prices: dict[Hashable, _Price] = {}
        self._highest = 0.0

    @property
    def left(self) -> float:
        return self.limit * (1 - ROUNDING) - self.spent

    @property
    def unreserved(self) -> float:
        if self.limit == math.inf:
            return math.inf
        return self.left - sum(count * self.reserve(route) for route, count in self.in_flight.items() if count)

    def price(self, route: Hashable) -> float | None:
        price = self._prices.get(route)
        return None if price is None else price.in_flight

    def reserve(self, route: Hashable) -> float:
        price = self._prices.get(route)
        if price is None:
            return min(self.limit / 2, WIDEST_PRICE_RATIO * self._highest or math.inf)
        return price.in_flight * (1 + CAUTION / price.samples)

    def is_waiting_for_price(self, route: Hashable) -> bool:
        """Under a limit, a call of unknown price goes alone: it might cost it all."""
        if self.limit == math.inf or route in self._prices:
            return False
        if self._highest:
            return self.in_flight[route] > 0
        return any(count and other not in self._prices for other, count in self.in_flight.items())

    def learn(self, route: Hashable, cost: float, units: int = 1) -> None:
        price = self._prices.get(route) or self._prices.setdefault(route, _Price())
        price.samples += units
        price.total += cost
        price.squares += cost * cost / units
        self._highest = max(self._highest, cost / units)

    def cost_of(self, charges: Mapping[str, float], stated: float | None) -> float:
        """The larger of what a call charged and what it returned."""
        return max(charges.get(self.unit or "money", 0.0), stated or 0.0)

    def adopt_unit(self, charges: Mapping[str, float], stated: float | None) -> None:
        """Learn from a call that worked. One that states its own cost is taken at its word, whatever it charged."""
        if self.unit is None and (charges or stated is not None):
            self.unit = "tokens" if stated is None and "money" not in charges else "money"

    def why_uncountable(self, charges: Mapping[str, float], stated: float | None) -> str | None:
        """Why the limit could not hold with calls like this one."""
        is_mixed = stated is None and any(cost for unit, cost in charges.items() if unit != self.unit)
        if self.limit == math.inf or not is_mixed:
            return None
        return (
            "costs in money and in tokens cannot be added up. "
            "Give prices to every Chat, prices=(0, 0) to a free one, or to none"
        )
