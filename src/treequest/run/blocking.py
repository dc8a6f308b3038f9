"""The pool for code with loops of its own, such as Tree of Thoughts: each call waits, and runs, in its own thread."""

import asyncio
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Literal, TypeVar

from treequest.common.call import RunLink
from treequest.run import interrupts
from treequest.run.backends import Backend, LocalBackend
from treequest.run.budget import Reservation, Route
from treequest.run.jobs import Job
from treequest.run.pool import AttemptResult, Pool
from treequest.run.threads import shared_loop
from treequest.state.private_copy import PrivateCopy

T = TypeVar("T")


class LimitReached(Exception):
    """No further call may start. Unlike a failed call, it ends the search."""


class BlockingPool:
    """A `Pool` that any number of threads may call through."""

    def __init__(self, concurrency: int, max_calls: float = math.inf, max_cost: float = math.inf) -> None:
        self.closed: str | None = None  # why no more calls start, once one has been turned down
        self._pool = Pool(shared_loop("pools"), concurrency=concurrency, max_calls=max_calls, max_cost=max_cost)
        self._budget, self._link = self._pool.budget, RunLink()

    @property
    def calls(self) -> int:
        return self._budget.calls

    @property
    def cost(self) -> float:
        return self._budget.spent

    @property
    def calls_left(self) -> float:
        return self._budget.max_calls - self._budget.calls

    @property
    def cost_left(self) -> float:
        return self._budget.left

    def close(self, reason: str) -> None:
        """Start no more calls. Those in flight finish."""
        self.closed = self.closed or reason
        self._pool.loop.call_soon_threadsafe(self._pool.notify)

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """In this block Ctrl-C or SIGTERM closes the pool, and is raised at its end. A second one stops at once."""

        def interrupted(count: int) -> None:
            self.close("it was interrupted")
            interrupts.announce(count, len(self._budget.live))
            if count > 1:
                self._pool.loop.call_soon_threadsafe(self._pool.abandon)
            if count > 1 and listener.is_on_main_thread:
                raise KeyboardInterrupt

        with interrupts.listening(interrupted) as listener:
            self._pool.signals = lambda: listener.count
            yield
        if listener.count:
            self.close("it was interrupted")
            raise KeyboardInterrupt

    def call(self, function: Callable[[int], T], *, action: str, server: str, samples: int = 1) -> T:
        """`function(k)` as the current call, for as many of the `samples` as the money allows, and at least one.

        It waits for a slot, and tries again while the server is unavailable. An action that is dropped closes the pool.
        """
        jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        backend = LocalBackend(self._link, jobs.put, is_inline=False)
        calling = self._call(function, Route(action, server), samples, backend)
        future = asyncio.run_coroutine_threadsafe(calling, self._pool.loop)
        future.add_done_callback(lambda _: jobs.put(None))
        while job := jobs.get():
            job()
        outcome = future.result()
        if outcome.failure:
            raise outcome.failure.error
        value: T = outcome.value
        return value

    async def _call(self, function: Callable[[int], T], route: Route, samples: int, backend: Backend) -> AttemptResult:
        pool = self._pool
        while reservation := await pool.wait(route, lambda: self._reserve(route, samples)):
            with reservation:
                job = Job(function, route, False, PrivateCopy(reservation.samples, None), "other")
                outcome = await pool.attempt(job, reservation, backend)
                failure = outcome.failure
                if failure is None:
                    pool.health.breaker(route).succeeded()
                elif failure.kind == "own":
                    pool.blame(route, failure)
                elif failure.is_free:
                    reservation.refund_call()
                if route in pool.health.dropped:
                    self.close(f"the model {pool.health.dropped[route]}")
                if not (failure and failure.is_free) or route in pool.health.dropped:
                    return outcome
        raise LimitReached(self.closed)

    def _reserve(self, route: Route, samples: int) -> Reservation | Literal[False] | None:
        pool, budget, now = self._pool, self._budget, self._pool.loop.time()
        if reason := self.closed or self._why_closed():
            self.closed = reason
            return False
        room = budget.unreserved(now)
        if not (budget.has_slot and self.calls_left > 0 and room > 0 and pool.has_room(route, now, True)):
            return None
        if room < math.inf and (price := budget.cautious_price(route)):
            samples = 1 if budget.price(route) is None else max(1, min(samples, int(room / price)))
        return pool.reserve_call([route], is_last_resort=True, samples=samples)

    def _why_closed(self) -> str | None:
        if self._pool.is_stopping or self._pool.signals():
            return (
                f"of an error: {self._pool.error}" if isinstance(self._pool.error, Exception) else "it was interrupted"
            )
        if self.cost_left <= 0:
            return f"the cost limit of {self._budget.max_cost:g} was reached"
        if self.calls_left <= 0 and not self._budget.live:  # one in flight may yet be withdrawn
            return f"the limit of {self._budget.max_calls:.0f} calls was reached"
        return None
