"""What a call is expected to cost: its action's usual price for that role, times its problem's factor."""

from math import inf, sqrt
from typing import NamedTuple

MAX_RATIO = 10.0  # of one call's cost to the usual, so that one long reply does not mark its problem for good
MIN_CALL_PRICE = 0.002  # as a share of the highest price, so that a free action is not endlessly better


class Remaining(NamedTuple):
    """What one problem may expect to spend."""

    calls: float = inf
    cost: float = inf


class RunningMean:
    __slots__ = ("count", "value")

    def __init__(self, value: float = 0.0, count: int = 0) -> None:
        self.value, self.count = value, count

    def add(self, value: float) -> None:
        self.count += 1
        self.value += (value - self.value) / self.count


class Prices:
    def __init__(self) -> None:
        self.highest = 0.0
        self._lowest = inf
        self._usual: dict[tuple[str, bool], RunningMean] = {}

    @property
    def lowest(self) -> float:
        return min(self._lowest, self.highest)

    def observe(self, action: str, is_draft: bool, cost: float, problem_factor: RunningMean) -> None:
        if (known := self._known(action, is_draft)) and known.value:
            problem_factor.add(min(cost / known.value, MAX_RATIO))
        usual = self._usual.setdefault((action, is_draft), RunningMean())
        usual.add(cost)
        self._lowest, self.highest = min(self._lowest, usual.value), max(self.highest, usual.value)

    def usual(self, action: str, is_draft: bool) -> float:
        """An action that was never paid for is hoped to be among the cheapest, so that it gets a try."""
        known = self._known(action, is_draft)
        return known.value if known else self.lowest

    def calls_left(self, left: Remaining) -> float:
        return min(left.calls, 2 * left.cost / (self.lowest + self.highest) if self.highest else inf)

    def scarcity_of_calls(self, left: Remaining, calls_made: int) -> float:
        """From 0, where money is the limit that binds, to 1, where calls are."""
        if not self.highest or left.cost == inf:
            return 1.0
        # The calls made count too, or it would end by spending what is left on an action that is no better.
        return min(1.0, 2 * left.cost / max(1.0, left.calls + calls_made) / self.highest) ** 2

    def of_a_call(self, scarcity: float) -> float:
        """What using up a call adds to its price. Where calls bind, prices then count by their square roots."""
        least = MIN_CALL_PRICE * self.highest
        return max(least, scarcity * sqrt(max(least, self.lowest) * self.highest)) or 1.0

    def _known(self, action: str, is_draft: bool) -> RunningMean | None:
        return self._usual.get((action, is_draft)) or self._usual.get((action, not is_draft))
