"""One call of a user's function: what is sent to wherever it runs, and what comes back."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from treequest.algos.generators import call_generator
from treequest.common.call import Call, Parent, current, in_flight
from treequest.run.budget import Route
from treequest.state.private_copy import PrivateCopy
from treequest.types import Result

Gives: TypeAlias = Literal["answer", "answer and score", "other"]


class Job(NamedTuple):
    function: Callable[..., Any]
    route: Route
    is_async: bool  # if not, it may still return an awaitable
    argument: PrivateCopy
    gives: Gives
    parent: Callable[[], Parent] = Parent
    minimize: bool = False
    example: PrivateCopy | None = None  # an evaluator's second argument


@dataclass(slots=True)
class Report:
    """How a job ended. An answer in `value` is packed by the job's argument."""

    value: Any = None
    error: BaseException | None = None
    charges: Mapping[str, float] = field(default_factory=dict)
    receipts: tuple[str, ...] = ()
    is_cost_unknown: bool = False  # it was cut short, or its worker died
    is_exposed: bool = False  # it relied on a process that Ctrl-C can reach
    has_run: bool = True
    is_inline: bool = False  # it ran in the thread that called the search


def perform(job: Job, call: Call) -> Report | Coroutine[Any, Any, Report]:
    """Run a job as the current call. If its function is async, the rest is left to an event loop."""
    in_flight[call] = None
    token = current.set(call)
    try:
        answer = job.argument.open()
        value = job.function(answer, job.example.open()) if job.example else call_generator(job.function, answer)
    except BaseException as error:
        return _report(job, call, error=error)
    finally:
        current.reset(token)
    return _finish(job, call, value) if inspect.isawaitable(value) else _report(job, call, value)


async def _finish(job: Job, call: Call, pending: Awaitable[Any]) -> Report:
    current.set(call)
    try:
        return _report(job, call, await pending)
    except BaseException as error:
        return _report(job, call, error=error)


def _report(job: Job, call: Call, value: Any = None, error: BaseException | None = None) -> Report:
    in_flight.pop(call, None)
    if error is None and call.was_cut_short:  # a score that follows from our own stopping is no score
        error = TimeoutError("the call was told to stop")
    try:
        value = map_answer(job, value, job.argument.pack) if error is None else None
    except Exception as problem:
        value, error = None, problem
    is_cost_unknown = call.was_cut_short or not (error is None or isinstance(error, Exception | SystemExit))
    return Report(value, error, call.charges, tuple(call.receipts), is_cost_unknown, call.is_exposed)


def map_answer(job: Job, value: Any, change: Callable[[Any], Any]) -> Any:
    """What a job gave, with the answer in it changed."""
    if job.gives == "answer":
        return change(value)
    if job.gives == "answer and score" and isinstance(value, Result):
        answer = change(value.state)
        return value if answer is value.state else replace(value, state=answer)
    if job.gives == "answer and score" and isinstance(value, (tuple, list)) and len(value) == 2:
        return change(value[0]), value[1]
    return value
