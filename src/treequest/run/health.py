"""Whether a call may be sent now: each server's rate limit, and each action's circuit breaker."""

import logging
import math

from treequest.run.budget import Reservation, Route
from treequest.run.failures import Failure

logger = logging.getLogger("treequest")

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
SERVER_PATIENCE, PATIENCE_IF_NEVER_REACHED = 3600.0, 5.0
ANSWERS_TO_WIDEN = 16

CALLS_UNTIL_ONE_WORKS = 4
FIRST_SKIP, LONGEST_SKIP = 8, 128  # in other actions' calls
FIRST_REST, LONGEST_REST = 0.5, 10.0  # in seconds, when there is no other action
PATIENCE, PATIENCE_WITH_A_BUG = 60.0, 5.0


class RateLimit:
    """Sends a server no more than it takes, and waits when it takes nothing."""

    def __init__(self, server: str, patience: float | None) -> None:
        self.in_flight: set[Reservation] = set()
        self.has_answered = False
        self.not_before = -math.inf
        self._server = server
        self._patience = patience
        self._accepted = math.inf  # the calls that it had under way when it last turned one away
        self._answers = 0  # since then
        self._steady_until = -math.inf
        self._pause = FIRST_PAUSE
        self._down_since: float | None = None
        self._last_warning = -math.inf

    def has_room(self, now: float) -> bool:
        # Past a limit that it has shown, slowly at first; after an outage, doubling.
        growth = (self._answers / ANSWERS_TO_WIDEN) ** 3 if self._accepted else 1 + self._answers
        return now >= self.not_before and len(self.in_flight) + 1 <= self._accepted + growth

    def answered(self, now: float) -> None:
        self.has_answered = True
        self._answers += now >= self._steady_until
        self._pause, self._down_since = FIRST_PAUSE, None

    def narrow(self) -> None:
        self._accepted, self._answers = len(self.in_flight), 0

    def turned_away(self, failure: Failure, now: float) -> bool:
        """Narrow, and pause if need be. Return whether to go on waiting for it."""
        self.narrow()
        pause = failure.retry_after or 0.0
        # To test its limit again costs another such pause, so that is done seldom.
        self._steady_until = now + min(20 * pause, 60.0) if self.in_flight else -math.inf
        if not self.in_flight:
            pause = pause or self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        self.not_before = max(self.not_before, now + pause)
        if self._down_since is None:
            self._down_since = now
        patience = self._patience
        if patience is None:
            is_wrong_address = failure.is_unreachable and not self.has_answered
            patience = PATIENCE_IF_NEVER_REACHED if is_wrong_address else SERVER_PATIENCE
        if pause and self.not_before - self._down_since > patience:
            return False
        if self.not_before - self._down_since >= 2 - 1e-6 and now >= self._last_warning + 60:
            self._last_warning = now
            message = "%s is unavailable. Waiting %.0f s, and up to %.0f s in all: %.300s"
            logger.warning(message, self._server, max(1.0, pause), patience, failure.error)
        return True


class Breaker:
    """Lets few calls go until one has worked. After a long streak of failures it trips, and lets single probes go.

    Time is counted in calls while there are other actions to make them, and otherwise in seconds.
    """

    def __init__(self, name: str, patience: float | None, patience_once_working: float = PATIENCE) -> None:
        self.in_flight: set[Reservation] = set()
        self.streak = 0
        self.is_tripped = False
        self.given_up: Failure | None = None
        self.not_before = -math.inf
        self._name = name
        self._patience = patience
        self._patience_once_working = patience_once_working
        self._successes = 0
        self._failures = 0  # before the present streak
        self._skip = FIRST_SKIP
        self._due = 0  # the count of calls at which the next probe may go
        self._rest = FIRST_REST
        self._rested = 0.0
        self._probe: str | None = None

    def has_room(self, calls: int, now: float, is_last_resort: bool) -> bool:
        if self.is_tripped:
            return not self.in_flight and (now >= self.not_before if is_last_resort else calls >= self._due)
        return self._successes > 0 or len(self.in_flight) < max(1, CALLS_UNTIL_ONE_WORKS - self.streak)

    def admit(self, reservation: Reservation, is_last_resort: bool) -> None:
        reservation.join(self.in_flight)
        if self.is_tripped:
            self._probe = "last resort" if is_last_resort else "among others"

    def succeeded(self) -> None:
        self._successes += 1
        if not self.streak:
            return
        # An outage says nothing of how often a working action fails.
        self._failures += 1 if self.is_tripped else self.streak
        self.streak, self.is_tripped, self.given_up, self._probe = 0, False, None, None
        self._skip, self._rest, self._rested = FIRST_SKIP, FIRST_REST, 0.0

    def failed(self, failure: Failure, calls: int, now: float, is_news: bool = True) -> None:
        """A failure that was to be expected is not `is_news`."""
        probe, self._probe = self._probe, None
        self.streak += is_news
        trips = not self.is_tripped and is_news and self._is_past_bad_luck(failure)
        if probe == "among others":
            self._skip = min(2 * self._skip, LONGEST_SKIP)
        elif probe is not None and is_news:
            self._rested += self._rest
            self._rest = min(2 * self._rest, LONGEST_REST)
            self.given_up = failure if self._rested + self._rest > self._patience_for(failure) else None
        if trips or probe is not None:
            self.is_tripped, self._due = True, calls + self._skip
            self.not_before = now + min(self._rest, self._patience_for(failure)) * is_news
        if trips:
            message = "%s has failed %d times in a row, and is skipped for a while: %.300r"
            logger.warning(message, self._name, self.streak, failure.error)

    def _is_past_bad_luck(self, failure: Failure) -> bool:
        """Some actions fail every other call and are still of use."""
        expected = 0.5 if failure.is_foreseen else 0.1
        usual_rate = (self._failures + 5 * expected) / (self._failures + self._successes + 5)
        return self.streak >= 3 and math.pow(usual_rate, self.streak) < 0.002

    def _patience_for(self, failure: Failure) -> float:
        if self._patience is not None:
            return self._patience
        if self._successes:
            return self._patience_once_working
        return PATIENCE if failure.is_foreseen else PATIENCE_WITH_A_BUG


class Health:
    """Of all the servers and actions of a run."""

    def __init__(self, patience: float | None) -> None:
        self.dropped: dict[Route, Failure] = {}  # for the rest of the run
        self.has_failures = False  # until then, nothing is tripped or dropped
        self._patience = patience
        self._servers: dict[str, RateLimit] = {}
        self._breakers: dict[Route, Breaker] = {}

    def server(self, route: Route) -> RateLimit:
        name = route.server
        return self._servers.get(name) or self._servers.setdefault(name, RateLimit(name, self._patience))

    def breaker(self, route: Route) -> Breaker:
        return self._breakers.get(route) or self._breakers.setdefault(
            route, Breaker(repr(route.action), self._patience, SERVER_PATIENCE)
        )

    def is_working(self, route: Route, now: float) -> bool:
        """Whether it is neither dropped, paused nor tripped. It may still have no room."""
        return route not in self.dropped and now >= self.server(route).not_before and not self.breaker(route).is_tripped

    def turned_away(self, route: Route, failure: Failure, now: float) -> None:
        if failure.kind == "refused" or not self.server(route).turned_away(failure, now):
            self._drop(route, failure)

    def failed(self, route: Route, failure: Failure, calls: int, now: float, is_news: bool = True) -> None:
        breaker, self.has_failures = self.breaker(route), True
        breaker.failed(failure, calls, now, is_news)
        if breaker.given_up:
            self._drop(route, failure)

    def _drop(self, route: Route, failure: Failure) -> None:
        if route not in self.dropped:
            self.dropped[route], self.has_failures = failure, True
            logger.warning("%r is dropped, as it %.400s", route.action, str(failure))
