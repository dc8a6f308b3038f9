"""What a generator takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # The default lets `algo = tq.ABMCTSA()` pass a type checker without an annotation.
    StateT = TypeVar("StateT", default=Any)
else:
    from typing import TypeVar

    StateT = TypeVar("StateT")

TrialId: TypeAlias = str
NodeId: TypeAlias = int


class UnreportedCost(float):
    """A cost of 0 that nobody stated, unlike that of a free call."""


@dataclass(frozen=True)
class Result(Generic[StateT]):
    """A generator's answer in full, in place of `(state, score)`.

    `cost` is in any one unit, such as money or tokens. A `terminal` answer counts, but is never refined.
    """

    state: StateT
    score: float
    cost: float = UnreportedCost()
    terminal: bool = False


class FailedCall(Exception):
    """Raised by a generator whose call was paid for but gave no score; the runner keeps `cost` and `result`."""

    def __init__(self, message: str, cost: float = 0.0, result: Any = None) -> None:
        super().__init__(message)
        self.cost = cost
        self.result = result


StateScoreType: TypeAlias = tuple[StateT, float]
GenerateFnType: TypeAlias = Callable[[StateT | None], tuple[StateT, float] | Result[StateT]]
RankingFnType: TypeAlias = Callable[[list[tuple[StateT, float]]], list[tuple[StateT, float]]]
