"""The rule for calls that fail by themselves: few go until one has worked, and a long streak pauses the action."""

import math

from treequest.run.failures import Failure

CALLS_UNTIL_ONE_WORKS = 4
FIRST_SKIP, LONGEST_SKIP = 8, 128  # in other actions' calls
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 10.0  # in seconds, when there is no other action
PATIENCE, PATIENCE_WITH_A_BUG = 60.0, 5.0


class Breaker:
    """One action's circuit breaker. Once it has tripped, single probes go through until one works.

    Time is counted in calls while there are other actions to make them, and otherwise on a monotonic clock.
    """

    def __init__(self, patience: float | None, patience_once_working: float = PATIENCE) -> None:
        self.in_flight = 0
        self.streak = 0
        self.is_tripped = False
        self.is_hopeless = False
        self.not_before = 0.0
        self.last_failure: Failure | None = None
        self._patience = patience
        self._patience_once_working = patience_once_working
        self._successes = 0
        self._failures = 0  # before the present streak
        self._skip = FIRST_SKIP
        self._due = 0  # the count of calls at which the next probe may go
        self._pause = FIRST_PAUSE
        self._paused = 0.0
        self._probe: str | None = None

    def has_room(self, calls: int, now: float, is_last_resort: bool) -> bool:
        if self.is_tripped:
            return not self.in_flight and (now >= self.not_before if is_last_resort else calls >= self._due)
        return self._successes > 0 or self.in_flight < max(1, CALLS_UNTIL_ONE_WORKS - self.streak)

    def started(self, is_last_resort: bool) -> None:
        self.in_flight += 1
        if self.is_tripped:
            self._probe = "last resort" if is_last_resort else "among others"

    def succeeded(self) -> None:
        # An outage says nothing of how often a working action fails.
        self._failures += 1 if self.is_tripped else self.streak
        self._successes += 1
        self.streak, self.is_tripped, self.is_hopeless, self._probe = 0, False, False, None
        self._skip, self._pause, self._paused = FIRST_SKIP, FIRST_PAUSE, 0.0

    def failed(self, failure: Failure, calls: int, now: float, is_news: bool = True) -> bool:
        """Return whether this tripped it. A failure that was to be expected is not `is_news`."""
        self.last_failure, probe, self._probe = failure, self._probe, None
        self.streak += is_news
        trips = not self.is_tripped and is_news and self._is_past_bad_luck(failure)
        if probe == "among others":
            self._skip = min(2 * self._skip, LONGEST_SKIP)
        elif probe is not None and is_news:
            self._paused += self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE)
            self.is_hopeless = self._paused + self._pause > self._patience_for(failure)
        if trips or probe is not None:
            self.is_tripped, self._due = True, calls + self._skip
            self.not_before = now + min(self._pause, self._patience_for(failure)) * is_news
        return trips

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
