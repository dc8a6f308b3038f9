"""Which of an experiment's problems may draw on its budget."""

import math
from collections.abc import Sequence
from threading import Condition

from treequest.llm import Reply
from treequest.thoughts.budget import Budget

# Until a problem has finished, each is expected to need this many times what any has asked for so far.
_GROWTH = 6


class OldestFirst:
    """Pauses a problem while what is left of the budget might not finish it and all that began before it.

    So far from a limit every problem goes at once, and near one the rest is spent on finishing and not on starting.
    Work is counted in replies, since a request may be for one or for a hundred.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._changed = Condition()
        self._asked: dict[int, int] = {}  # by each open problem, oldest first
        self._finished = self._asked_by_finished = 0
        self._paid_calls = self._paid_replies = 0
        self._paid_cost = 0.0

    def begin(self, index: int) -> None:
        with self._changed:
            self._asked[index] = 0

    def end(self, index: int, was_searched: bool) -> None:
        with self._changed:
            asked = self._asked.pop(index)
            if was_searched:
                self._finished += 1
                self._asked_by_finished += asked
            self._changed.notify_all()

    def wait_to_ask(self, index: int, n: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._may_ask(index, n))
            self._asked[index] += n

    def note_paid(self, replies: Sequence[Reply]) -> None:
        """Learn from one request what a reply takes."""
        with self._changed:
            self._paid_calls += 1
            self._paid_replies += len(replies)
            self._paid_cost += sum(reply.cost for reply in replies)
            self._changed.notify_all()

    def _may_ask(self, index: int, n: int) -> bool:
        left = self._replies_left()
        if left == math.inf or index == next(iter(self._asked)):
            return True
        most = max(n, *self._asked.values())
        usual = max(most, self._asked_by_finished / self._finished) if self._finished else _GROWTH * most
        for older, asked in self._asked.items():
            left -= max(usual - asked, n)
            if older == index:
                break
        return left >= 0

    def _replies_left(self) -> float:
        calls, cost = self._budget.calls_left, self._budget.cost_left
        if not self._paid_calls:
            return calls if cost == math.inf else 0
        return self._paid_replies * min(
            calls / self._paid_calls, cost / self._paid_cost if self._paid_cost else math.inf
        )
