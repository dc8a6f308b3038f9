"""Counting what one problem spends, and holding a whole run to its limits."""

import math
from collections.abc import Iterator
from itertools import count
from threading import BoundedSemaphore, Lock

from treequest.llm import Chat, Reply
from treequest.thoughts.calls import LimitReached
from treequest.thoughts.search import require_counts

Question = tuple[str, int, str | None, int]
"""A prompt, the replies wanted, the stop, and how often the same problem has sent that prompt before."""


class Budget:
    """The limits of one run, shared by its problems. Replayed replies are free.

    No request starts once `max_calls` have started or `max_cost` is spent; those in flight finish. At most
    `concurrency` are in flight.
    """

    def __init__(self, max_calls: int | None = None, max_cost: float | None = None, concurrency: int = 1) -> None:
        require_counts(concurrency=concurrency)
        for name, limit in (("max_calls", max_calls), ("max_cost", max_cost)):
            if limit is not None and not limit >= 0:
                raise ValueError(f"{name} must be 0 or more, not {limit!r}.")
        self.max_calls = math.inf if max_calls is None else max_calls
        self.max_cost = math.inf if max_cost is None else max_cost
        self.concurrency = concurrency
        self.calls = 0
        self.cost = 0.0
        self.closed: str | None = None
        """Why no more calls start, once one has been refused."""
        self.slots = BoundedSemaphore(concurrency)
        self._lock = Lock()

    @property
    def is_limited(self) -> bool:
        return min(self.max_calls, self.max_cost) < math.inf

    def admit(self) -> None:
        with self._lock:
            if self.calls >= self.max_calls:
                self.closed = f"the limit of {self.max_calls} calls was reached"
            elif self.cost >= self.max_cost:
                self.closed = f"the cost limit of {self.max_cost:g} was reached"
            if self.closed:
                raise LimitReached(self.closed)
            self.calls += 1

    def charge(self, cost: float) -> None:
        with self._lock:
            self.cost += cost


class SharedReplies:
    """The replies of one experiment. A question that several problems ask, such as a verdict on "4 6", is paid once."""

    def __init__(self, chat: Chat, budget: Budget, seed: int) -> None:
        self._chat, self._budget, self._seed = chat, budget, seed
        self._answers: dict[Question, tuple[Lock, list[Reply]]] = {}

    def get(self, question: Question) -> list[Reply]:
        prompt, n, stop, repeat = question
        asking, replies = self._answers.setdefault(question, (Lock(), []))
        with asking:
            if len(replies) < n:
                with self._budget.slots:
                    for batch in self._chat.batches(
                        prompt,
                        n - len(replies),
                        stop,
                        scope=f"{self._seed}-{repeat}",
                        before_request=self._budget.admit,
                    ):
                        self._budget.charge(self._chat.cost_of(reply for reply in batch if not reply.replayed))
                        replies += batch
        return replies[:n]


class Meter:
    """A chat function for one problem, which keeps the replies that it gave, whoever paid for them."""

    def __init__(self, shared: SharedReplies) -> None:
        self._shared = shared
        self._repeats: dict[str, Iterator[int]] = {}
        self.replies: dict[Question, list[Reply]] = {}

    def __call__(self, prompt: str, n: int = 1, stop: str | None = None) -> list[str]:
        question = (prompt, n, stop, next(self._repeats.setdefault(prompt, count())))
        self.replies[question] = self._shared.get(question)
        return ["" if reply.flaw == "refused" else reply.text for reply in self.replies[question]]
