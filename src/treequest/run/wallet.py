"""Money: what was spent, and what is reserved for the calls in flight."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from time import monotonic

# The first calls to end are the cheap ones. So a price is raised until it rests on many more calls than this, and a
# call that is still running is reserved a multiple of what its time so far has cost others.
CAUTION = 32
ACCRUAL, MOST_ACCRUED_PRICES = 3, 10
WIDEST_PRICE_RATIO = 500  # between a model that has not answered yet and the most expensive that has
MIXED_UNITS = (
    "costs in money and in tokens cannot be added up. "
    "Give prices to every Chat, prices=(0, 0) to a free one, or to none"
)
ROUNDING = 1e-9  # costs such as 0.1 do not add up exactly


@dataclass(slots=True)
class _PriceEstimate:
    samples: int = 0
    total: float = 0.0
    squares: float = 0.0
    seconds: float = 0.0

    @property
    def in_flight(self) -> float:
        """The mean cost of a call that is under way. Expensive calls take longer, so they weigh more."""
        return self.squares / self.total if self.total else 0.0


@dataclass(slots=True)
class _InFlight:
    calls: int = 0
    units: int = 0
    starts: float = 0.0  # their sum, on a monotonic clock


class Wallet:
    """Prices are learnt for each route. Costs are in one unit: the first that is seen, unless it is known before."""

    def __init__(self, limit: float, unit: str | None) -> None:
        self.limit = limit
        self.unit = unit
        self.spent = 0.0
        self._in_flight: defaultdict[Hashable, _InFlight] = defaultdict(_InFlight)
        self._prices: dict[Hashable, _PriceEstimate] = {}
        self._highest = 0.0

    @property
    def left(self) -> float:
        return self.limit * (1 - ROUNDING) - self.spent

    @property
    def unreserved(self) -> float:
        if self.limit == math.inf:
            return math.inf
        left, now = self.left, monotonic()
        for route, held in self._in_flight.items():
            left -= held.units * self.reserve(route)
            if (price := self._prices.get(route)) and price.seconds:
                accrued = price.total / price.seconds * (held.calls * now - held.starts)
                left -= min(ACCRUAL * accrued, MOST_ACCRUED_PRICES * held.units * price.in_flight)
        return left

    def hold(self, route: Hashable, units: int, started: float) -> None:
        held = self._in_flight[route]
        held.calls, held.units, held.starts = held.calls + 1, held.units + units, held.starts + started

    def release(self, route: Hashable, units: int, started: float) -> None:
        held = self._in_flight[route]
        held.calls, held.units, held.starts = held.calls - 1, held.units - units, held.starts - started
        if not held.calls:
            del self._in_flight[route]

    def price(self, route: Hashable) -> float | None:
        price = self._prices.get(route)
        return None if price is None else price.in_flight

    def seconds(self, route: Hashable) -> float:
        """The mean time of a call whose price is known."""
        price = self._prices[route]
        return price.seconds / price.samples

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
            return route in self._in_flight
        return any(other not in self._prices for other in self._in_flight)

    def learn(self, route: Hashable, cost: float, seconds: float, units: int = 1) -> None:
        price = self._prices.get(route) or self._prices.setdefault(route, _PriceEstimate())
        price.samples += units
        price.total += cost
        price.seconds += seconds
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
        return MIXED_UNITS
