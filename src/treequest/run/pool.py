"""What all the searches of a run share: slots, the budget, money, and the health of each server and action."""

import logging
import math
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from treequest.run import throttle
from treequest.run.breaker import Breaker
from treequest.run.failures import Failure
from treequest.run.throttle import Throttle
from treequest.run.wallet import Wallet
from treequest.words import error_text

logger = logging.getLogger("treequest")


class Route(NamedTuple):
    """A kind of call. Those of one action have one price and one breaker; those to one server, one throttle."""

    action: str
    server: str
    is_evaluation: bool = False  # then it is no part of the budget


@dataclass(slots=True, eq=False)
class Ticket:
    """A slot, with the money that is reserved for it."""

    route: Route
    units: int
    started: float


class Pool:
    """It only keeps count, and is for one thread at a time. Times are those of a monotonic clock."""

    def __init__(
        self,
        concurrency: int,
        budget: float = math.inf,
        max_cost: float = math.inf,
        patience: float | None = None,
        cost_unit: str | None = None,
    ) -> None:
        self.concurrency = concurrency
        self.budget = budget
        self.wallet = Wallet(max_cost, cost_unit)
        self.calls = 0
        self.in_flight = 0
        self.dropped: dict[Route, Failure] = {}  # for the rest of the run
        self._patience = patience
        self._throttles: dict[str, Throttle] = {}
        self._breakers: dict[Route, Breaker] = {}

    def throttle(self, route: Route) -> Throttle:
        if route.server not in self._throttles:
            self._throttles[route.server] = Throttle(route.server, self._patience)
        return self._throttles[route.server]

    def breaker(self, route: Route) -> Breaker:
        if route not in self._breakers:
            self._breakers[route] = Breaker(self._patience, patience_once_working=throttle.PATIENCE)
        return self._breakers[route]

    def is_working(self, route: Route, now: float) -> bool:
        """Whether it is neither dropped, paused nor tripped. It may still have no room."""
        return (
            route not in self.dropped and now >= self.throttle(route).not_before and not self.breaker(route).is_tripped
        )

    def has_room(self, route: Route, now: float, is_last_resort: bool) -> bool:
        """Whether a call may start, given a slot, budget and money. `is_last_resort`: no other action works."""
        return (
            route not in self.dropped
            and self.throttle(route).has_room(now)
            and self.breaker(route).has_room(self.calls, now, is_last_resort)
            and not self.wallet.is_waiting_for_price(route)
        )

    def next_change(self, now: float) -> float:
        """When `has_room` may change with no call having ended."""
        pauses = [one.not_before for one in self._throttles.values()] + [b.not_before for b in self._breakers.values()]
        return min((time for time in pauses if time > now), default=math.inf)

    def admit(self, route: Route, units: int = 1, is_last_resort: bool = False) -> Ticket:
        self.in_flight += 1
        self.calls += not route.is_evaluation
        self.breaker(route).started(is_last_resort)
        ticket = Ticket(route=route, units=units, started=monotonic())
        self.wallet.hold(route, units, ticket.started)
        return ticket

    def release(self, ticket: Ticket, is_withdrawn: bool = False) -> None:
        """Free its slot and its reserve. A withdrawn call also gives back its part of the budget."""
        self.in_flight -= 1
        self.calls -= is_withdrawn and not ticket.route.is_evaluation
        self.wallet.release(ticket.route, ticket.units, ticket.started)
        self.breaker(ticket.route).in_flight -= 1

    def turned_away(self, route: Route, failure: Failure, now: float) -> None:
        """Apply the rule for a server that is unavailable, or that refused for good."""
        if failure.kind == "refused" or not self.throttle(route).turned_away(failure, now):
            self._drop(route, failure)

    def failed(self, route: Route, failure: Failure, now: float, is_news: bool = True) -> None:
        """Apply the rule for a call's own failure."""
        breaker = self.breaker(route)
        if breaker.failed(failure, self.calls, now, is_news):
            warn_of_streak(repr(route.action), breaker)
        if breaker.is_hopeless:
            self._drop(route, failure)

    def _drop(self, route: Route, failure: Failure) -> None:
        if route not in self.dropped:
            self.dropped[route] = failure
            logger.warning("%r is dropped, as it %.400s", route.action, why_dropped(failure))


def why_dropped(failure: Failure) -> str:
    reason = {"unavailable": "stayed unavailable", "refused": "was refused", "own": "keeps failing"}[failure.kind]
    return f"{reason}: {error_text(failure.error)}"


def warn_of_streak(what: str, breaker: Breaker) -> None:
    error = breaker.last_failure and breaker.last_failure.error
    logger.warning("%s has failed %d times in a row, and is skipped for a while: %.300r", what, breaker.streak, error)
