"""What a generator takes and gives."""

import sys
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

ANY_SCORE = (-sys.float_info.max, sys.float_info.max)
BUSY_STATUSES = (429, 502, 503, 529)  # of HTTP: the server is `Unavailable`


@dataclass(frozen=True)
class Rejected:
    """In place of a score: the answer crashes or fails its tests. It can be repaired, and ranks below all others."""

    feedback: str = ""


class UnreportedCost(float):
    """A cost of 0 that nobody stated, unlike that of a free call."""


@dataclass(frozen=True)
class Result(Generic[StateT]):
    """A generator's answer in full, in place of `(state, score)`.

    `cost` is in any one unit, such as money or tokens. A `terminal` answer counts, but is never refined.
    """

    state: StateT
    score: float | Rejected
    cost: float = UnreportedCost()
    terminal: bool = False


class FailedCall(Exception):
    """Raised by a generator whose call was paid for but gave no score; the runner keeps `cost` and `result`."""

    def __init__(self, message: str, cost: float = 0.0, result: Any = None) -> None:
        super().__init__(message)
        self.cost = cost
        self.result = result


class Unavailable(Exception):
    """Raised by a call that a busy or absent server turned away unbilled. The runner waits, and uses no budget.

    `is_unreachable` says that there was no connection at all, which may well be a wrong address.
    """

    retry_after: float | None = None
    is_unreachable = False

    def __init__(
        self, retry_after: float | str | None = None, *, message: str = "", is_unreachable: bool = False
    ) -> None:
        if isinstance(retry_after, str):  # a message, as any other exception would take it
            message = retry_after
        super().__init__(message or "the server is unavailable")
        self.retry_after = None if isinstance(retry_after, str) else retry_after
        self.is_unreachable = is_unreachable


class Refused(Exception):
    """Raised by a call that can never work, as with a wrong key. The runner drops its action, and uses no budget."""


EvaluatorResult: TypeAlias = float | Rejected | tuple[float | Rejected, str | None]
StateScoreType: TypeAlias = tuple[StateT, float]
GenerateFnType: TypeAlias = Callable[[StateT | None], tuple[StateT, float | Rejected] | Result[StateT]]
RankingFnType: TypeAlias = Callable[[list[tuple[StateT, float]]], list[tuple[StateT, float]]]
