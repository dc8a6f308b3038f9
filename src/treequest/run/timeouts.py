"""Which calls have run for too long. The time that one stood in an executor's queue does not count."""

import heapq
import math
from collections.abc import Container, Iterator
from itertools import count
from time import monotonic

from treequest.run import breaker
from treequest.run.flights import Flight
from treequest.run.options import Options
from treequest.run.workers import Handle, Workers


class Timeouts:
    """`running` holds the flights whose reports are still awaited. Times are those of a monotonic clock."""

    def __init__(self, running: Container[Flight], workers: Workers, options: Options) -> None:
        self.last_progress = monotonic()
        self.is_executor_stuck = False
        self._running = running
        self._workers = workers
        self._timeout = options.timeout
        self._patience = options.patience
        self._heap: list[tuple[float, int, Flight, Handle]] = []
        self._order = count()
        self._has_timed_out = False

    def add(self, flight: Flight, since: float) -> None:
        if self._timeout < math.inf and flight.handle is not None:
            heapq.heappush(self._heap, (since + self._timeout, next(self._order), flight, flight.handle))

    @property
    def soonest(self) -> float:
        while self._heap and not self._is_awaited(*self._heap[0][2:]):
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def overdue(self, now: float) -> Iterator[Flight]:
        while self.soonest <= now:
            *_, flight, handle = heapq.heappop(self._heap)
            waited = self._workers.seconds_waited(handle)
            if waited is None:
                self.add(flight, now)
                if now - self.last_progress > max(3 * self._timeout, self._patience_with_executor()):
                    self.is_executor_stuck = True
            elif flight.started + waited + self._timeout > now:
                self.add(flight, flight.started + waited)
            else:
                self.last_progress, self._has_timed_out = now, True
                yield flight

    def _is_awaited(self, flight: Flight, handle: Handle) -> bool:
        return flight in self._running and flight.handle is handle

    def _patience_with_executor(self) -> float:
        """Unless a call of ours holds them, its workers are starting, or have other work."""
        if self._patience is not None:
            return self._patience
        return 0.0 if self._has_timed_out else breaker.PATIENCE
