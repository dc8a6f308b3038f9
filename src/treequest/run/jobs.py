"""One call of a user's function: what is sent to wherever it runs, and what comes back."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any, Literal, NamedTuple

from treequest.algos.generators import call_generator
from treequest.call import Call, Parent, current, in_flight
from treequest.exposure import exposed_children
from treequest.state.loans import Loan
from treequest.types import Result


class Job(NamedTuple):
    function: Callable[[Any], Any]
    loan: Loan  # of its argument
    gives: Literal["answer", "result", "verdict"]
    parent: Callable[[], Parent]
    minimize: bool


@dataclass(slots=True)
class Report:
    """How a job ended. An answer in `value` is packed by the job's loan."""

    value: Any = None
    error: BaseException | None = None
    charges: Mapping[str, float] = field(default_factory=dict)
    receipts: tuple[str, ...] = ()
    seconds: float = 0.0
    is_cost_unknown: bool = False  # it was cut short, or its worker died
    has_run: bool = True
    is_inline: bool = False  # it ran in the thread that called the search
    child_ended: bool = False  # a process that Ctrl-C can reach ended meanwhile


def perform(job: Job, call: Call) -> Report | Coroutine[Any, Any, Report]:
    """Run a job as the current call. If its function is async, the rest is left to an event loop."""
    started, children = monotonic(), exposed_children()

    def report(value: Any = None, error: BaseException | None = None) -> Report:
        in_flight.pop(call, None)
        if error is None and call.was_cut_short:  # a score that follows from our own stopping is no score
            value, error = None, TimeoutError("the call was told to stop")
        try:
            value = map_answer(job, value, job.loan.pack) if error is None else None
        except Exception as problem:
            error = problem
        return Report(
            value=value,
            error=error,
            charges=call.charges,
            receipts=tuple(call.receipts),
            seconds=monotonic() - started,
            is_cost_unknown=call.was_cut_short or not isinstance(error, Exception | SystemExit | None),
            child_ended=exposed_children() != children,
        )

    async def finish(pending: Awaitable[Any]) -> Report:
        current.set(call)
        try:
            return report(await pending)
        except BaseException as error:
            return report(error=error)

    in_flight[call] = None
    token = current.set(call)
    try:
        value = call_generator(job.function, job.loan.open())
    except BaseException as error:
        return report(error=error)
    finally:
        current.reset(token)
    return finish(value) if inspect.isawaitable(value) else report(value)


def map_answer(job: Job, value: Any, change: Callable[[Any], Any]) -> Any:
    """What a job gave, with the answer in it changed."""
    if job.gives == "answer":
        return change(value)
    if job.gives == "result" and isinstance(value, Result):
        answer = change(value.state)
        return value if answer is value.state else replace(value, state=answer)
    if job.gives == "result" and isinstance(value, tuple | list) and len(value) == 2:
        return change(value[0]), value[1]
    return value
