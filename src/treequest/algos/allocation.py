"""Which of a study's problems gets the next call."""

import heapq
import math
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from treequest.state import SearchState
from treequest.types import NodeId

Expansion: TypeAlias = tuple[NodeId, str]
Usable: TypeAlias = Callable[[str], tuple[str, ...]]


class Outlook(NamedTuple):
    """What the runner knows of the limits. What is left is the whole study's."""

    calls_left: float = math.inf
    cost_left: float = math.inf
    budget_each: int | None = None
    target: float | None = None  # in the user's own sign


class Choice(NamedTuple):
    problem: str
    expansion: Expansion | None = None  # None leaves it to the algorithm's `select`


class Allocator:
    """Takes turns: the problem with the fewest calls goes first. A subclass may learn from all the problems."""

    def __init__(self) -> None:
        self.states: dict[str, SearchState[Any]] = {}
        self.offered: set[str] = set()
        self._turns: list[tuple[int, int, str]] = []  # a heap by calls, whose entries may be outdated
        self._queued: set[str] = set()
        self._arrivals = count()

    def update(self, problem: str, state: SearchState[Any]) -> None:
        """Take in a problem's newest state. It is called before each choice for those that changed, ended or not."""
        self.states[problem] = state

    def offer(self, problem: str) -> None:
        """From now on this problem may be chosen. It may be on offer already."""
        self.offered.add(problem)
        if problem not in self._queued:
            self._queued.add(problem)
            heapq.heappush(self._turns, (self.states[problem].asked, next(self._arrivals), problem))

    def withhold(self, problem: str) -> None:
        """It has ended, or can use no call until it is offered again."""
        self.offered.discard(problem)

    def choose(self, usable: Usable, outlook: Outlook) -> Choice | None:
        """A problem on offer for which `usable` gives an action, if there is one. The runner starts that call."""
        turns, passed_over = self._turns, []
        choice = None
        while turns and choice is None:
            calls, _, problem = turns[0]
            if problem not in self.offered:
                self._queued.remove(heapq.heappop(turns)[2])
            elif calls != self.states[problem].asked:
                heapq.heapreplace(turns, (self.states[problem].asked, next(self._arrivals), problem))
            elif usable(problem):
                choice = Choice(problem)
            else:
                passed_over.append(heapq.heappop(turns))
        for turn in passed_over:
            heapq.heappush(turns, turn)
        return choice
