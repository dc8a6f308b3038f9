"""The kinds of failure. A server's is waited out, a refusal drops the action, and a call's own goes to the breaker."""

from contextlib import suppress
from typing import Literal, NamedTuple

from treequest.common.wording import error_text
from treequest.types import BUSY_STATUSES, FailedCall, Refused, Unavailable

_REFUSING_STATUSES = (401, 402, 403, 404)


class Failure(NamedTuple):
    """An evaluator's HTTP error is "doubtful": it may come from a judge's server, or from the code under test."""

    kind: Literal["unavailable", "refused", "doubtful", "own", "cancelled"]
    error: BaseException
    is_free: bool = False  # nothing was billed, so it uses no budget
    retry_after: float | None = None
    is_unreachable: bool = False

    @property
    def is_foreseen(self) -> bool:
        """Whether the program provided for it, so that it is unlikely to be a bug."""
        return self.kind == "doubtful" or isinstance(self.error, FailedCall | TimeoutError)

    def __str__(self) -> str:
        reason = {"unavailable": "stayed unavailable", "refused": "was refused"}.get(self.kind, "keeps failing")
        return f"{reason}: {error_text(self.error)}"


def classify(error: BaseException, *, is_evaluation: bool, has_paid: bool, has_answered: bool) -> Failure:
    """`has_answered`: whether the same server has answered before in this run."""
    cause: BaseException | None = error
    for _ in range(20):  # causes can form a circle
        if cause is None:
            break
        if isinstance(cause, Unavailable):
            return Failure("unavailable", error, not has_paid, _seconds(cause.retry_after), cause.is_unreachable)
        if isinstance(cause, Refused):
            return Failure("refused", error, is_free=not has_paid)
        # Another client's error. Part of its call may have been paid for, so it is never free.
        code = getattr(cause, "code", None)
        status = getattr(cause, "status_code", code)
        if code == "insufficient_quota" or (status in _REFUSING_STATUSES and not (is_evaluation or has_answered)):
            return Failure("refused", error)
        if status in BUSY_STATUSES:
            headers = getattr(getattr(cause, "response", None), "headers", None) or {}
            wait = _seconds(headers.get("retry-after"))
            return Failure("doubtful" if is_evaluation else "unavailable", error, retry_after=wait)
        cause = cause.__cause__
    return Failure("own", error)


def _seconds(value: float | str | None) -> float | None:
    with suppress(TypeError, ValueError):
        if value is not None and float(value) > 0:
            return float(value)
    return None
