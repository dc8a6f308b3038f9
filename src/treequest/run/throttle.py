"""The rule for a server that is unavailable: send it no more than it takes, and wait when it takes nothing."""

import logging
import math

from treequest.run.failures import Failure

logger = logging.getLogger("treequest")

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
PATIENCE, PATIENCE_IF_NEVER_REACHED = 3600.0, 5.0
ANSWERS_TO_WIDEN = 16


class Throttle:
    """One server's. Times are those of a monotonic clock."""

    def __init__(self, server: str, patience: float | None) -> None:
        self.in_flight = 0
        self.has_answered = False
        self.not_before = 0.0
        self._server = server
        self._patience = patience
        self._accepted = math.inf  # the calls that it had under way when it last turned one away
        self._answers = 0  # since then
        self._steady_until = 0.0
        self._pause = FIRST_PAUSE
        self._down_since: float | None = None
        self._last_warning = -math.inf

    def has_room(self, now: float) -> bool:
        # Past a limit that it has shown, slowly at first; after an outage, doubling.
        growth = (self._answers / ANSWERS_TO_WIDEN) ** 3 if self._accepted else 1 + self._answers
        return now >= self.not_before and self.in_flight + 1 <= self._accepted + growth

    def answered(self, now: float) -> None:
        self.has_answered = True
        self._answers += now >= self._steady_until
        self._pause, self._down_since = FIRST_PAUSE, None

    def turned_away(self, failure: Failure, now: float) -> bool:
        """Narrow or pause. Return whether to go on waiting for it."""
        self._accepted, self._answers = self.in_flight, 0
        pause = failure.retry_after or 0.0
        # To test its limit again costs another such pause, so that is done seldom.
        self._steady_until = now + min(20 * pause, 60.0) if self.in_flight else 0.0
        if not self.in_flight:
            pause = pause or self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
        self.not_before = max(self.not_before, now + pause)
        if self._down_since is None:
            self._down_since = now
        patience = self._patience
        if patience is None:
            patience = PATIENCE_IF_NEVER_REACHED if failure.is_unreachable and not self.has_answered else PATIENCE
        if pause and self.not_before - self._down_since > patience:
            return False
        if self.not_before - self._down_since >= 2 and now >= self._last_warning + 60:
            self._last_warning = now
            logger.warning(
                "%s is unavailable. Waiting %.0f s, and up to %.0f s in all: %.300s",
                self._server,
                max(1.0, pause),
                patience,
                failure.error,
            )
        return True
