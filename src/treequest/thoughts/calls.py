"""The calls of one level: made side by side, where one failure costs only its own branch.

A search opens `calling`, and evaluators of any origin share its threads through `each`, with no argument for it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_log = logging.getLogger("treequest.thoughts")


class LimitReached(Exception):
    """No further call may start. Unlike a failed call, it ends the search."""


@dataclass(kw_only=True)
class Mishaps:
    errors: list[Exception] = field(default_factory=list)
    """The failed calls that the search went on without."""
    unreadable: list[str] = field(default_factory=list)
    """The replies in which no thought or judgement was found."""


@dataclass(frozen=True)
class _Calls:
    pool: ThreadPoolExecutor | None
    mishaps: Mishaps


_current: ContextVar[_Calls | None] = ContextVar("calls", default=None)


@contextmanager
def calling(concurrency: int, mishaps: Mishaps) -> Iterator[None]:
    """Within this block, `each` uses up to `concurrency` threads and what goes wrong is noted in `mishaps`."""
    pool = ThreadPoolExecutor(concurrency, "treequest-thoughts") if concurrency > 1 else None
    token = _current.set(_Calls(pool, mishaps))
    try:
        yield
    finally:
        _current.reset(token)
        if pool:
            pool.shutdown(cancel_futures=True)  # Calls in flight are paid for, so they finish and are recorded.


def note_unreadable(replies: list[str]) -> None:
    if calls := _current.get():
        calls.mishaps.unreadable.extend(replies)


def each(function: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome | None]:
    """The function's result for each item, in order, or None where it raised. If it raised for all, so does this.

    Calls that have not started when the caller stops reading are not made.
    """
    calls = _current.get() or _Calls(None, Mishaps())
    abandoned = Event()

    def attempt(item: Item) -> Outcome | Exception | None:
        if abandoned.is_set():
            return None
        try:
            # Off the pool within a call: a worker that waited for other workers could wait for ever.
            with calling(1, calls.mishaps):
                return function(item)
        except Exception as error:
            return error

    outcomes: Iterable[Outcome | Exception | None]
    outcomes = calls.pool.map(attempt, items) if calls.pool and len(items) > 1 else map(attempt, items)
    failed = 0
    try:
        for outcome in outcomes:
            if not isinstance(outcome, Exception):
                yield outcome
                continue
            failed += 1
            if failed == len(items) or isinstance(outcome, LimitReached):
                raise outcome
            _log.warning("A call failed: %s", outcome)
            calls.mishaps.errors.append(outcome)
            yield None
    finally:
        abandoned.set()
