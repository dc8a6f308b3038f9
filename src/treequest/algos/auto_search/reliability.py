"""How often calls of some kind come back with an answer."""

from dataclasses import dataclass
from math import log

SLOW_FADE, FAST_FADE = 0.998, 0.8  # what is left of a failure after each later answer


@dataclass(slots=True)
class Reliability:
    """How often calls of some kind come back with an answer. `now` counts the answers to calls of every kind.

    Failures in a row suggest a cause that lasts, if other calls were answered between them. If not, it may have
    been an outage, so those fade fast.
    """

    answers: int = 0
    failures: int = 0
    last_failure: int = -1
    lasting: float = 0.0
    passing: float = 0.0

    def count(self, has_answered: bool, now: int) -> None:
        if has_answered:
            self.answers, self.lasting, self.passing = self.answers + 1, 0.0, 0.0
        else:
            lasting, passing = self._in_a_row(now)
            self.lasting, self.passing = lasting + (now > self.last_failure), passing + (now == self.last_failure)
            self.failures, self.last_failure = self.failures + 1, now

    def log_chance(self, now: int) -> float:
        if not self.failures:
            return 0.0
        rate = (self.answers + 1) / (self.answers + self.failures + 1)
        return 0.5 * log(rate) - max(0.0, sum(self._in_a_row(now)) - 1)

    def _in_a_row(self, now: int) -> tuple[float, float]:
        age = now - self.last_failure
        return self.lasting * SLOW_FADE**age, self.passing * FAST_FADE**age
