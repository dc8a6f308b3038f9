"""The three kinds of failure. Each has one rule: the throttle's, dropping the action, and the breaker's."""

from contextlib import suppress
from typing import Literal, NamedTuple

from treequest.types import BUSY_STATUSES, FailedCall, Refused, Unavailable

_REFUSING_STATUSES = (401, 402, 403, 404)


class Failure(NamedTuple):
    kind: Literal["unavailable", "refused", "own"]
    error: BaseException
    is_free: bool = False  # nothing was billed, so it uses no budget
    retry_after: float | None = None
    is_unreachable: bool = False

    @property
    def is_foreseen(self) -> bool:
        """Whether the program provided for it, so that it is unlikely to be a bug."""
        return isinstance(self.error, FailedCall | TimeoutError)


def classify(error: BaseException, has_paid: bool, has_answered: bool) -> Failure:
    """`has_answered`: whether the same server has answered before in this run."""
    cause: BaseException | None = error
    for _ in range(20):  # causes can form a circle
        if cause is None:
            break
        if isinstance(cause, Unavailable):
            return Failure(
                kind="unavailable",
                error=error,
                is_free=not has_paid,
                retry_after=_seconds(cause.retry_after),
                is_unreachable=cause.is_unreachable,
            )
        if isinstance(cause, Refused):
            return Failure(kind="refused", error=error, is_free=not has_paid)
        # Another client's error. Part of its call may have been paid for, so it is never free.
        status = getattr(cause, "status_code", None)
        if getattr(cause, "code", None) == "insufficient_quota" or status in (401, 402):
            return Failure(kind="refused", error=error)
        if status in _REFUSING_STATUSES and not has_answered:  # later on, it is about this one request
            return Failure(kind="refused", error=error)
        if status in BUSY_STATUSES:
            headers = getattr(getattr(cause, "response", None), "headers", {})
            return Failure(kind="unavailable", error=error, retry_after=_seconds(headers.get("retry-after")))
        cause = cause.__cause__
    return Failure(kind="own", error=error)


def _seconds(value: float | str | None) -> float | None:
    with suppress(TypeError, ValueError):
        if value is not None and float(value) > 0:
            return float(value)
    return None
