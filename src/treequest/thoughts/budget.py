"""The limits of a run."""

import math

from treequest.common import checks
from treequest.run.blocking import BlockingPool
from treequest.run.budget import MIXED_UNITS


class Budget(BlockingPool):
    """The limits of a run, shared by its problems and experiments. Replayed replies are free.

    Attributes:
        calls: The requests made so far.
        cost: What they cost: money if the chat has prices, and otherwise tokens.
        closed: Why no more calls start, or None.
    """

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None, concurrency: int = 1) -> None:
        self.concurrency = checks.whole_number(concurrency, "concurrency")
        super().__init__(self.concurrency, _limit(max_calls, "max_calls"), _limit(max_cost, "max_cost"))
        self._cost_unit: str | None = None

    def count_in(self, cost_unit: str) -> None:
        """Refuse a chat whose costs the limit would miss."""
        self._cost_unit = self._cost_unit or cost_unit
        if cost_unit != self._cost_unit and self.cost_left < math.inf:
            raise ValueError(MIXED_UNITS)


def _limit(value: float | None, name: str) -> float:
    return math.inf if value is None or value == math.inf else checks.number(value, name, 0)
