"""Which problem's best call is worth the most."""

import heapq
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Generic, TypeVar

from treequest.algos.auto_search.rating import Ratings

Key = TypeVar("Key")

SECOND_OPINIONS = 2  # how many leaders may be rated again, and found wanting, before one is taken as it is
TOLERANCE = 0.1


class Agenda(Generic[Key]):
    """Problems by their latest ratings, after those that have had no call.

    Every result changes every rating a little, and there may be thousands. So a choice rates again only the problems
    that changed, the leader, and one more in turn.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Key]] = []
        self._entry: dict[Key, int] = {}  # the number of each problem's one valid entry in the heap
        self._numbers = count()
        self._changed: dict[Key, None] = {}
        self._unopened: deque[Key] = deque()
        self._turns: deque[Key] = deque()

    def put(self, problem: Key, is_opened: bool) -> None:
        """Add a problem, or note that it has changed."""
        if is_opened:
            self._changed[problem] = None
        elif self._entry.get(problem) != -1:
            self._entry[problem] = -1
            self._unopened.append(problem)

    def remove(self, problem: Key) -> None:
        self._entry.pop(problem, None)
        self._changed.pop(problem, None)

    def choose(self, rate: Callable[[Key], Ratings | None]) -> tuple[Key, Ratings] | None:
        """`rate` gives None for a problem that can take no call just now."""
        fresh: dict[Key, Ratings] = {}
        changed, self._changed = self._changed, {}
        if not self._turns:
            self._turns.extend(problem for problem, entry in self._entry.items() if entry >= 0)
        if self._turns and self._entry.get(self._turns[0], -1) >= 0:
            changed[self._turns[0]] = None
        if self._turns:
            self._turns.popleft()
        for problem in changed:
            self._rate(problem, rate, fresh)
        return self._first_call(rate) or self._leader(rate, fresh)

    def _first_call(self, rate: Callable[[Key], Ratings | None]) -> tuple[Key, Ratings] | None:
        for _ in range(len(self._unopened)):
            problem = self._unopened[0]
            if self._entry.get(problem) != -1:
                self._unopened.popleft()
            elif ratings := rate(problem):
                return problem, ratings
            else:
                self._unopened.rotate(-1)
        return None

    def _leader(self, rate: Callable[[Key], Ratings | None], fresh: dict[Key, Ratings]) -> tuple[Key, Ratings] | None:
        heap, doubts = self._heap, 0
        while heap:
            before, number, problem = heap[0]
            if self._entry.get(problem) != number:
                heapq.heappop(heap)
            elif problem in fresh:
                return problem, fresh[problem]
            elif ratings := self._rate(problem, rate, fresh):
                doubts += 1
                if doubts >= SECOND_OPINIONS or ratings.best > -before - TOLERANCE:
                    problem = max(fresh, key=lambda each: fresh[each].best)
                    return problem, fresh[problem]
        return None

    def _rate(self, problem: Key, rate: Callable[[Key], Ratings | None], fresh: dict[Key, Ratings]) -> Ratings | None:
        ratings = rate(problem)
        self._entry[problem] = number = next(self._numbers)
        if ratings is None:
            self._changed[problem] = None
            return None
        fresh[problem] = ratings
        if len(self._heap) > 2 * len(self._entry) + 8:
            self._heap[:] = sorted(entry for entry in self._heap if self._entry.get(entry[2]) == entry[1])
        heapq.heappush(self._heap, (-ratings.best, number, problem))
        return ratings
