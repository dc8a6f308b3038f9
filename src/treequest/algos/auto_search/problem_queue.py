"""Which problem's best call is worth the most."""

import heapq
from collections import OrderedDict
from collections.abc import Callable
from itertools import count
from math import inf

from treequest.algos.auto_search.rating import Ratings


class ProblemQueue:
    """Problems by their latest ratings, after those that have had no call.

    Every result changes every rating a little, and there may be thousands. So a choice rates only the problems that
    changed, the leader, and every fourth time the one whose rating is oldest.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, str]] = []
        self._entries: OrderedDict[str, tuple[float, int, str]] = OrderedDict()  # the valid ones, oldest first
        self._changed: dict[str, None] = {}
        self._numbers, self._choices = count(), count()

    def put(self, problem: str, is_opened: bool) -> None:
        """Add a problem, or note that it has changed."""
        self.remove(problem)
        if is_opened:
            self._changed[problem] = None
        else:
            self._enter(problem, inf)

    def remove(self, problem: str) -> None:
        self._entries.pop(problem, None)
        self._changed.pop(problem, None)

    def choose(self, rate: Callable[[str], Ratings | None]) -> tuple[str, Ratings] | None:
        """`rate` gives None for a problem that can take no call just now."""
        heap, passed_over, chosen = self._heap, [], None
        if not next(self._choices) % 4 and self._entries and (oldest := next(iter(self._entries.values())))[0] > -inf:
            self.put(oldest[2], is_opened=True)
        fresh = {problem: ratings for problem in self._changed if (ratings := rate(problem))}
        for problem, rated in fresh.items():
            self._enter(problem, rated.best)
        while heap and chosen is None:
            negated, _, problem = heap[0]
            if self._entries.get(problem) is not heap[0]:
                heapq.heappop(heap)
            elif ratings := fresh.get(problem) or rate(problem):
                fresh[problem] = ratings
                if negated > -inf:
                    self._enter(problem, ratings.best)
                    problem = max(fresh, key=lambda each: fresh[each].best)
                chosen = problem, fresh[problem]
            else:
                passed_over.append(heapq.heappop(heap))
        for entry in passed_over:
            heapq.heappush(heap, entry)
        return chosen

    def _enter(self, problem: str, rating: float) -> None:
        self.remove(problem)
        self._entries[problem] = entry = -rating, next(self._numbers), problem
        heapq.heappush(self._heap, entry)
        if len(self._heap) > 2 * len(self._entries):
            self._heap[:] = sorted(self._entries.values())
