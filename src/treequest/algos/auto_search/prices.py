"""What a call is expected to cost: its action's usual price for that role, times its problem's factor."""

from math import inf

MOST_RATIO = 10.0  # of one call's cost to the usual, so that one long reply does not mark its problem for good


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
            problem_factor.add(min(cost / known.value, MOST_RATIO))
        usual = self._usual.setdefault((action, is_draft), RunningMean())
        usual.add(cost)
        self._lowest, self.highest = min(self._lowest, usual.value), max(self.highest, usual.value)

    def usual(self, action: str, is_draft: bool) -> float:
        """An action that was never paid for is hoped to be among the cheapest, so that it gets a try."""
        known = self._known(action, is_draft)
        return known.value if known else self.lowest

    def _known(self, action: str, is_draft: bool) -> RunningMean | None:
        return self._usual.get((action, is_draft)) or self._usual.get((action, not is_draft))
