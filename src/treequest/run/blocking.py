"""The pool for code with loops of its own, such as Tree of Thoughts: each call waits for room in its own thread."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

from treequest.call import Call, RunLink, current
from treequest.run import interrupts
from treequest.run.failures import classify
from treequest.run.pool import Pool, Route, Ticket, why_dropped

T = TypeVar("T")


class LimitReached(Exception):
    """No further call may start. Unlike a failed call, it ends the search."""


class BlockingPool:
    """A `Pool` that any number of threads may call through."""

    def __init__(
        self, concurrency: int, budget: float = math.inf, max_cost: float = math.inf, patience: float | None = None
    ) -> None:
        self.closed: str | None = None  # why no more calls start, once one has been turned down
        self._pool = Pool(concurrency, budget, max_cost, patience)
        self._changed = threading.Condition()
        self._link = RunLink(patience=patience)
        self._calls: set[Call] = set()
        self._listener: interrupts.Listener | None = None

    @property
    def calls(self) -> int:
        return self._pool.calls

    @property
    def cost(self) -> float:
        return self._pool.wallet.spent

    @property
    def calls_left(self) -> float:
        return self._pool.budget - self._pool.calls

    @property
    def cost_left(self) -> float:
        return self._pool.wallet.left

    def close(self, reason: str) -> None:
        """Start no more calls. Those in flight finish."""
        with self._changed:
            self.closed = self.closed or reason
            self._changed.notify_all()

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """In this block Ctrl-C or SIGTERM closes the pool, and is raised at its end. A second one stops at once."""

        def interrupted(count: int) -> None:
            interrupts.announce(count, self._pool.in_flight)
            if count > 1:
                for call in self._calls.copy():
                    call.stop()
                raise KeyboardInterrupt

        with interrupts.listening(interrupted) as self._listener:
            listener = self._listener
            try:
                yield
            finally:
                self._listener = None
        if listener.count:
            self.close("it was interrupted")
            raise KeyboardInterrupt

    def call(self, function: Callable[[int], T], *, action: str, server: str, units: int = 1) -> T:
        """`function(k)` as the current call, for as many of `units` samples as the money allows, and at least one.

        It waits for a slot, and tries again while the server is unavailable. An action that is dropped closes the pool.
        """
        route = Route(action=action, server=server)
        while True:
            ticket, call = self._admit(route, units), Call(self._link)
            self._calls.add(call)
            token = current.set(call)
            try:
                value = function(ticket.units)
            except BaseException as error:
                if not self._settle(ticket, call, error):
                    raise
            else:
                self._settle(ticket, call, None)
                return value
            finally:
                current.reset(token)
                self._calls.discard(call)

    def _admit(self, route: Route, units: int) -> Ticket:
        pool, wallet = self._pool, self._pool.wallet
        with self._changed:
            while True:
                now = monotonic()
                if reason := self.closed or self._why_closed():
                    self.close(reason)
                    raise LimitReached(reason)
                room = wallet.unreserved
                has_slot = pool.in_flight < pool.concurrency and self.calls_left > 0
                if has_slot and room > 0 and pool.has_room(route, now, is_last_resort=True):
                    if room < math.inf and (reserve := wallet.reserve(route)):
                        units = 1 if wallet.price(route) is None else max(1, min(units, int(room / reserve)))
                    pool.throttle(route).in_flight += 1
                    self._changed.notify()  # there may be room for another
                    return pool.admit(route, units, is_last_resort=True)
                self._changed.wait(min(pool.next_change(now) - now, interrupts.LONGEST_WAIT))

    def _why_closed(self) -> str | None:
        if self._listener is not None and self._listener.count:
            return "it was interrupted"
        if self.cost_left <= 0:
            return f"the cost limit of {self._pool.wallet.limit:g} was reached"
        if self.calls_left <= 0 and not self._pool.in_flight:  # one in flight may yet be withdrawn
            return f"the limit of {self._pool.budget:.0f} calls was reached"
        return None

    def _settle(self, ticket: Ticket, call: Call, error: BaseException | None) -> bool:
        """Return whether to try again."""
        pool, wallet, route, now = self._pool, self._pool.wallet, ticket.route, monotonic()
        with self._changed:
            self._changed.notify()
            throttle = pool.throttle(route)
            throttle.in_flight -= 1
            wallet.adopt_unit(call.charges, None)
            cost = wallet.cost_of(call.charges, None)
            wallet.spent += cost
            if error is None:
                wallet.learn(route, cost, now - ticket.started, ticket.units)
                throttle.answered(now)
                pool.breaker(route).succeeded()
                pool.release(ticket)
                return False
            failure = classify(error, call.has_paid, throttle.has_answered)
            pool.release(ticket, is_withdrawn=failure.is_free)
            if failure.kind == "own":
                pool.failed(route, failure, now)
            else:
                pool.turned_away(route, failure, now)
            if route in pool.dropped:
                self.close(f"the model {why_dropped(pool.dropped[route])}")
                return False
            return failure.is_free
