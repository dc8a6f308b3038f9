"""The calls of one level: made side by side, where one failure costs only its own branch.

A search opens `calling`, and evaluators of any origin share its concurrency through `each`, with no argument for it.
"""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from treequest.common.call import CallStopped
from treequest.run.blocking import LimitReached
from treequest.run.threads import Threads
from treequest.thoughts.run import Run
from treequest.types import Refused

Item = TypeVar("Item")
T = TypeVar("T")

_log = logging.getLogger("treequest.thoughts")


@dataclass(frozen=True)
class _Context:
    run: Run[Any]
    concurrency: int
    threads: Threads


_current: ContextVar[_Context | None] = ContextVar("thoughts", default=None)


@contextmanager
def calling(run: Run[Any], concurrency: int = 1) -> Iterator[None]:
    """Within this block, `each` makes up to `concurrency` calls at once, and what goes wrong is noted in `run`."""
    # Leaving waits for the calls in flight: they are paid for, so they should be recorded.
    with Threads() as threads:
        token = _current.set(_Context(run=run, concurrency=concurrency, threads=threads))
        try:
            yield
        finally:
            _current.reset(token)


def note_unreadable(replies: list[str]) -> None:
    if context := _current.get():
        context.run.unreadable.extend(replies)


def each(function: Callable[[Item], T], items: Sequence[Item]) -> Generator[T | None, None, None]:
    """The function's result for each item, in order, or None where it raised. If it raised for all, so does this.

    A limit or a refusal for good is raised at once. Calls that have not started when it ends are not made.
    """
    context = _current.get()
    run = context.run if context else Run(None)
    waiting = deque((item, Future[T]()) for item in items)
    futures = [future for _, future in waiting]

    def call_next() -> bool:
        try:
            item, future = waiting.popleft()
        except IndexError:
            return False
        try:
            with calling(run):  # A call's own calls take turns, so that `concurrency` holds.
                future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)
        return True

    def work() -> None:
        while call_next():
            pass

    threads = min(context.concurrency, len(items)) if context else 1
    failed = 0
    try:
        if context and threads > 1:
            for _ in range(threads):
                context.threads.start(work)
        for future in futures:
            if threads == 1:
                call_next()
            try:
                result: T | None = future.result()
            except Exception as error:
                failed += 1
                if failed == len(items) or isinstance(error, LimitReached | Refused | CallStopped):
                    raise
                _log.warning("A call failed: %s", error)
                run.errors.append(error)
                result = None
            yield result
    finally:
        waiting.clear()
